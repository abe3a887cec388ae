//! Makes chosen system calls of the program under test fail, or kill it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

const NUMBER: u32 = 0;
const THIRD_ARGUMENT: u32 = if cfg!(target_endian = "big") { 36 } else { 32 };

pub fn kill_at(command: &mut Command, call: libc::c_long) {
    intercept(command, call, 0, libc::SECCOMP_RET_KILL_PROCESS);
}

/// As NFS and FAT do.
pub fn refuse_o_tmpfile(command: &mut Command) {
    let refusal = libc::SECCOMP_RET_ERRNO | libc::EOPNOTSUPP as u32;
    intercept(command, libc::SYS_openat, libc::O_TMPFILE as u32, refusal);
}

/// As a kernel does whose generator is not seeded, to whoever will not wait.
pub fn refuse_entropy(command: &mut Command) {
    let refusal = libc::SECCOMP_RET_ERRNO | libc::EAGAIN as u32;
    intercept(command, libc::SYS_getrandom, libc::GRND_NONBLOCK, refusal);
}

/// Applies to a call whose third argument has all of `flags` set.
fn intercept(command: &mut Command, call: libc::c_long, flags: u32, verdict: u32) {
    let step = |code: u32, k, skip_unless_equal| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_unless_equal,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, NUMBER, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 4),
        step(BPF_LD | BPF_W | BPF_ABS, THIRD_ARGUMENT, 0),
        step(BPF_ALU | BPF_AND, flags, 0),
        step(BPF_JMP | BPF_JEQ, flags, 1),
        step(BPF_RET, verdict, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        let no_core = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: both pointers are to live values of the types that the calls take.
        let failed = unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(install) };
}
