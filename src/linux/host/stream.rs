//! An output that never blocks its writer, whether or not anyone reads it.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SendFlags, send};
use rustix::termios::{QueueSelector, tcflush};

use super::Poller;
use crate::sys;

/// Beyond this, the oldest messages make way. All streams share the text, so they share the bound.
const LONGEST_BACKLOG: usize = 24 * 1024;
/// What a terminal or pipe that says it is writable takes without blocking.
const SAFE_WRITE: usize = 128;

pub struct Stream {
    file: File,
    manner: Manner,
    backlog: VecDeque<Rc<str>>,
    /// How much of the first message has gone out.
    written: usize,
}

#[derive(Clone, Copy)]
enum Manner {
    NeverBlocks,
    Socket,
    /// The descriptor is shared with other processes, so it must stay in blocking mode.
    AskFirst,
    Abandoned,
}

impl Stream {
    /// Opens a device or pipe. Outside `/dev`, a missing file is created.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.append(true).create(!path.starts_with("/dev"));
        options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        Ok(Self::new(options.open(path)?, Manner::NeverBlocks))
    }

    /// Takes standard output or standard error.
    pub fn inherit(fd: BorrowedFd<'_>) -> io::Result<Self> {
        let file = File::from(fd.try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if kind.is_file() {
            return Ok(Self::new(file, Manner::NeverBlocks));
        }
        if kind.is_socket() {
            return Ok(Self::new(file, Manner::Socket));
        }
        let own = Self::open(Path::new(&format!("/proc/self/fd/{}", fd.as_raw_fd())));
        Ok(own.unwrap_or_else(|_| Self::new(file, Manner::AskFirst)))
    }

    fn new(file: File, manner: Manner) -> Self {
        Self {
            file,
            manner,
            backlog: VecDeque::new(),
            written: 0,
        }
    }

    /// Only whole messages are ever dropped, so that no line is torn.
    pub fn push(&mut self, message: Rc<str>) {
        self.backlog.push_back(message);
        while self.unwritten() > LONGEST_BACKLOG && self.backlog.len() > 2 {
            self.backlog.remove(usize::from(self.written > 0));
        }
    }

    /// Writes what there is room for, and has the poller wake for the rest.
    pub fn pump(&mut self, poller: &Poller) -> Result<(), Errno> {
        while let Some(message) = self.backlog.front() {
            match self.write(&message.as_bytes()[self.written..]) {
                Ok(0) | Err(Errno::AGAIN | Errno::INTR) => {
                    poller.wake_on_writable(&self.file);
                    break;
                }
                Ok(count) if self.written + count < message.len() => self.written += count,
                Ok(_) => {
                    self.backlog.pop_front();
                    self.written = 0;
                }
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    /// Whether it is `tty0` to `tty63`, whose numbers serial ports follow.
    pub fn is_virtual_terminal(&self) -> bool {
        const TTY_MAJOR: u32 = 4;
        let device = self.file.metadata().map_or(0, |file| file.rdev());
        rustix::fs::major(device) == TTY_MAJOR && rustix::fs::minor(device) < 64
    }

    /// The bytes that have not left the machine.
    pub fn unsent(&self) -> usize {
        self.unwritten() + self.in_serial_port()
    }

    /// Closing a serial port that flow control holds up would otherwise wait 30 s for it.
    pub fn abandon_if_held_up(&mut self) {
        if self.in_serial_port() > 0 {
            let _ = tcflush(&self.file, QueueSelector::OFlush);
            self.manner = Manner::Abandoned;
        }
    }

    fn in_serial_port(&self) -> usize {
        match rustix::termios::isatty(&self.file) {
            true => sys::io::output_queue(&self.file),
            false => 0,
        }
    }

    fn unwritten(&self) -> usize {
        let total: usize = self.backlog.iter().map(|message| message.len()).sum();
        total - self.written
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        match self.manner {
            Manner::Abandoned => Ok(bytes.len()),
            Manner::NeverBlocks => rustix::io::write(&self.file, bytes),
            Manner::Socket => send(&self.file, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL),
            Manner::AskFirst => {
                let mut asked = [PollFd::new(&self.file, PollFlags::OUT)];
                match poll(&mut asked, Some(&Timespec::default()))? {
                    0 => Err(Errno::AGAIN),
                    _ => rustix::io::write(&self.file, &bytes[..bytes.len().min(SAFE_WRITE)]),
                }
            }
        }
    }
}
