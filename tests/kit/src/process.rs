//! A child process whose output is collected, and which cannot outlive its test.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

use crate::{PATIENCE, wait_until};

/// Killed, with its process group, when dropped or when the thread that started it ends.
pub struct Process {
    name: String,
    child: Child,
    progress: Arc<(Mutex<Progress>, Condvar)>,
    limit: Duration,
    status: Option<ExitStatus>,
}

#[derive(Default)]
struct Progress {
    /// Standard output and standard error.
    streams: [Vec<u8>; 2],
    streams_closed: usize,
    exited: bool,
}

#[derive(Clone)]
pub struct Output {
    /// `None` while it runs.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    /// Standard input is empty.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        Self::spawn(command.stdin(Stdio::null()))
    }

    #[track_caller]
    pub fn start_with_input(command: &mut Command, input: Vec<u8>) -> Self {
        let (process, mut stdin) = Self::start_interactive(command);
        // The child may well exit before it has read everything.
        thread::spawn(move || drop(stdin.write_all(&input)));
        process
    }

    #[track_caller]
    pub fn start_interactive(command: &mut Command) -> (Self, ChildStdin) {
        let mut process = Self::spawn(command.stdin(Stdio::piped()));
        let stdin = process.child.stdin.take().expect("it is piped");
        (process, stdin)
    }

    /// Starts a daemon and returns once something listens on `port`, TCP or UDP.
    #[track_caller]
    pub fn start_listening(command: &mut Command, port: u16) -> Self {
        let process = Self::start(command);
        wait_until(&format!("{} listens on port {port}", process.name), || {
            assert!(
                !process.has_exited(),
                "{} exited\n{}",
                process.name,
                process.output()
            );
            is_listened_on(port)
        });
        process
    }

    /// Sets how long each wait may take, in place of [`PATIENCE`].
    pub fn patient_for(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&self) -> bool {
        self.progress.0.lock().unwrap().exited
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.status.is_none(), "{} has been reaped", self.name);
        process::kill_process(self.pid(), signal).expect("an unreaped child can be signalled");
    }

    /// All output so far.
    pub fn output(&self) -> Output {
        self.progress.0.lock().unwrap().output(self.status)
    }

    /// Gives `pick` all output so far, whenever more arrives, until it finds something.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, pick: impl FnMut(&Output) -> Option<T>) -> T {
        match self.watch(pick) {
            Some(found) => found,
            None if self.has_exited() => {
                panic!("{} ended without {what}\n{}", self.name, self.output())
            }
            None => panic!("{} never gave {what}\n{}", self.name, self.output()),
        }
    }

    /// The same, but `None` if it ends or time is up first.
    pub fn watch<T>(&self, mut pick: impl FnMut(&Output) -> Option<T>) -> Option<T> {
        let began = Instant::now();
        let mut seen = None;
        loop {
            let left = self.limit.saturating_sub(began.elapsed());
            self.wait(left, |progress| {
                Some(progress.size()) != seen || progress.is_over()
            });
            let progress = self.progress.0.lock().unwrap();
            let (output, over) = (progress.output(self.status), progress.is_over());
            seen = Some(progress.size());
            drop(progress);
            let found = pick(&output);
            if found.is_some() || over || left.is_zero() {
                return found;
            }
        }
    }

    /// Waits for `text` on either stream.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        let holds = |output: &Output| output.stdout.contains(text) || output.stderr.contains(text);
        self.wait_for(&format!("the text {text:?}"), |output| {
            holds(output).then_some(())
        });
    }

    /// Waits for it to exit by itself.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        let exited = self.wait(self.limit, |progress| progress.exited);
        let output = self.kill();
        assert!(exited, "{} did not finish\n{output}", self.name);
        output
    }

    pub fn kill(&mut self) -> Output {
        if self.status.is_none() {
            // Until the child is reaped, its id cannot name anyone else's group.
            let _group_may_be_empty = process::kill_process_group(self.pid(), Signal::KILL);
            let _may_have_left_its_group = self.child.kill();
            self.wait(PATIENCE, Progress::is_over);
            self.status = self.child.wait().ok();
        }
        self.output()
    }

    #[track_caller]
    fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let die_with_parent = || {
            Ok(process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(die_with_parent) };
        let spawned = command
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let child = match spawned {
            Ok(child) => child,
            Err(error) => panic!("cannot run {name} ('tests/run tools' installs it): {error}"),
        };
        let mut process = Self {
            name,
            child,
            progress: Arc::default(),
            limit: PATIENCE,
            status: None,
        };
        let (stdout, stderr) = (process.child.stdout.take(), process.child.stderr.take());
        process.collect(0, stdout.expect("it is piped"));
        process.collect(1, stderr.expect("it is piped"));
        process.watch_for_exit();
        process
    }

    fn collect(&self, index: usize, mut stream: impl Read + Send + 'static) {
        let shared = self.progress.clone();
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                update(&shared, |progress| {
                    progress.streams[index].extend(&buffer[..length])
                });
            }
            update(&shared, |progress| progress.streams_closed += 1);
        });
    }

    fn watch_for_exit(&self) {
        let (shared, pid) = (self.progress.clone(), self.pid());
        thread::spawn(move || {
            let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ =
                rustix::io::retry_on_intr(|| process::waitid(WaitId::Pid(pid), without_reaping));
            update(&shared, |progress| progress.exited = true);
        });
    }

    fn wait(&self, limit: Duration, done: impl Fn(&Progress) -> bool) -> bool {
        let (progress, changed) = &*self.progress;
        let waited = changed.wait_timeout_while(progress.lock().unwrap(), limit, |now| !done(now));
        done(&waited.unwrap().0)
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let was_running = self.status.is_none();
        let output = self.kill();
        if was_running && thread::panicking() {
            eprintln!("{} was stopped by the failing test\n{output}", self.name);
        }
    }
}

impl Progress {
    fn size(&self) -> usize {
        self.streams.iter().map(Vec::len).sum()
    }

    fn is_over(&self) -> bool {
        self.exited && self.streams_closed == self.streams.len()
    }

    fn output(&self, status: Option<ExitStatus>) -> Output {
        let text = |index: usize| String::from_utf8_lossy(&self.streams[index]).into_owned();
        Output {
            status,
            stdout: text(0),
            stderr: text(1),
        }
    }
}

impl Output {
    /// The exit status, unless a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code(), Some(0), "\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(status) = self.status {
            writeln!(formatter, "--- {status}")?;
        }
        write!(
            formatter,
            "--- stdout\n{}--- stderr\n{}---",
            self.stdout, self.stderr
        )
    }
}

fn update(shared: &(Mutex<Progress>, Condvar), change: impl FnOnce(&mut Progress)) {
    change(&mut shared.0.lock().unwrap());
    shared.1.notify_all();
}

/// Asks the kernel, since a trial connection would show in the daemon's log.
fn is_listened_on(port: u16) -> bool {
    const TCP_LISTEN: &str = "0A";
    const UDP_UNCONNECTED: &str = "07";
    let suffix = format!(":{port:04X}");
    let tables = [
        ("tcp", TCP_LISTEN),
        ("tcp6", TCP_LISTEN),
        ("udp", UDP_UNCONNECTED),
        ("udp6", UDP_UNCONNECTED),
    ];
    tables.iter().any(|(table, state)| {
        let sockets = fs::read_to_string(format!("/proc/thread-self/net/{table}"));
        sockets.unwrap_or_default().lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            fields[1].ends_with(&suffix) && fields[3] == *state
        })
    })
}
