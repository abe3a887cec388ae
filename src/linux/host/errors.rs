//! The system's words for its errors, the same whichever C library is linked.

use std::io;

use ignfetch::host::FileError;
use rustix::io::Errno;

pub fn error_words(errno: Errno) -> &'static str {
    match errno {
        Errno::ACCESS => "Permission denied",
        Errno::ADDRINUSE => "Address already in use",
        Errno::ADDRNOTAVAIL => "Cannot assign requested address",
        Errno::AFNOSUPPORT => "Address family not supported",
        Errno::BADF => "Bad file descriptor",
        Errno::BUSY => "Device or resource busy",
        Errno::DQUOT => "Disk quota exceeded",
        Errno::EXIST => "File exists",
        Errno::FBIG => "File too large",
        Errno::INVAL => "Invalid argument",
        Errno::IO => "Input/output error",
        Errno::ISDIR => "Is a directory",
        Errno::LOOP => "Too many levels of symbolic links",
        Errno::MFILE | Errno::NFILE => "Too many open files",
        Errno::MSGSIZE => "Message too long",
        Errno::NAMETOOLONG => "File name too long",
        Errno::NETDOWN => "Network is down",
        Errno::NOBUFS => "No buffer space available",
        Errno::NODEV | Errno::NXIO => "No such device",
        Errno::NOENT => "No such file",
        Errno::NOEXEC => "Exec format error",
        Errno::NOMEM => "Out of memory",
        Errno::NOSPC => "No space left",
        Errno::NOSYS | Errno::OPNOTSUPP => "Operation not supported",
        Errno::NOTDIR => "Not a directory",
        Errno::PERM => "Operation not permitted",
        Errno::PIPE => "Broken pipe",
        Errno::ROFS => "Read-only file system",
        Errno::STALE => "Stale file handle",
        Errno::XDEV => "Invalid cross-device link",
        _ => "Unexpected system error",
    }
}

pub fn file_error(error: impl Into<io::Error>) -> FileError {
    match Errno::from_io_error(&error.into()).unwrap_or(Errno::INVAL) {
        Errno::NOENT => FileError::NotFound,
        Errno::NOSPC | Errno::DQUOT | Errno::FBIG | Errno::NOMEM => FileError::NoSpace,
        errno => FileError::Other(error_words(errno)),
    }
}
