//! An HTTP(S) server whose routes, certificate and script can change while it runs.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::listener::Listener;
use crate::script::Playback;
use crate::{Behaviour, Request, Response, Script, Tls, connection};

type Handler = Box<dyn Fn(&Request) -> Response + Send + Sync>;

/// Stops listening when dropped.
pub struct Server(Arc<Shared>);

pub(crate) struct Shared {
    listener: Listener,
    handler: Handler,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    playback: Playback,
    tls: Option<Tls>,
    routes: HashMap<String, Response>,
    requests: Vec<Request>,
    connections: usize,
    stopped: bool,
}

impl Server {
    /// `handler` answers whatever neither the script nor a [route](Self::route) does.
    pub fn start(
        address: SocketAddr,
        tls: Option<Tls>,
        script: impl Into<Script>,
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let state = State {
            playback: Playback::begin(script.into()),
            tls,
            routes: HashMap::new(),
            requests: Vec::new(),
            connections: 0,
            stopped: false,
        };
        let listener = Listener::bind(address)?;
        if !state.playback.is_absent() {
            listener.listen()?;
        }
        let shared = Arc::new(Shared {
            listener,
            handler: Box::new(handler),
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let (acceptor, timer) = (shared.clone(), shared.clone());
        thread::spawn(move || acceptor.accept_until_stopped());
        thread::spawn(move || timer.keep_time_until_stopped());
        Ok(Self(shared))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.listener.address
    }

    pub fn port(&self) -> u16 {
        self.address().port()
    }

    pub fn url(&self, path: &str) -> String {
        self.url_at(&self.address().ip().to_string(), path)
    }

    /// The URL of `path` for a client that knows this server as `host`.
    pub fn url_at(&self, host: &str, path: &str) -> String {
        let scheme = if self.0.tls().is_some() {
            "https"
        } else {
            "http"
        };
        let (open, close) = if host.contains(':') {
            ("[", "]")
        } else {
            ("", "")
        };
        format!("{scheme}://{open}{host}{close}:{}{path}", self.port())
    }

    /// Answers `path` with `response` from now on, and returns its URL.
    pub fn route(&self, path: &str, response: Response) -> String {
        self.0.state().routes.insert(path.to_owned(), response);
        self.url(path)
    }

    /// Serves `body` at `path` from now on, and returns its URL.
    pub fn file(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        self.route(path, Response::ok(body))
    }

    /// Replaces the script, at once.
    pub fn play(&self, script: impl Into<Script>) {
        let mut state = self.0.state();
        state.playback = Playback::begin(script.into());
        self.0.apply(&state);
    }

    pub fn set_tls(&self, tls: Option<Tls>) {
        self.0.state().tls = tls;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.0.state().requests.clone()
    }

    /// The requests so far, which are then forgotten.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.0.state().requests)
    }

    pub fn connections(&self) -> usize {
        self.0.state().connections
    }

    /// Gives `pick` every request so far, as each arrives, until it finds something or time is up.
    pub fn wait_for<T>(
        &self,
        limit: Duration,
        mut pick: impl FnMut(&[Request]) -> Option<T>,
    ) -> Option<T> {
        let mut found = None;
        let waiting = |state: &mut State| {
            found = pick(&state.requests);
            found.is_none()
        };
        drop(
            self.0
                .changed
                .wait_timeout_while(self.0.state(), limit, waiting),
        );
        found
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.stopped = true;
        self.0.apply(&state);
    }
}

impl Shared {
    pub(crate) fn tls(&self) -> Option<Tls> {
        self.state().tls.clone()
    }

    pub(crate) fn take_turn(&self) -> Behaviour {
        let mut state = self.state();
        if state.stopped {
            return Behaviour::Absent;
        }
        let behaviour = state.playback.take_turn();
        self.apply(&state);
        behaviour
    }

    pub(crate) fn usual_response(&self, request: &Request) -> Response {
        let routed = self.state().routes.get(request.path()).cloned();
        routed.unwrap_or_else(|| (self.handler)(request))
    }

    pub(crate) fn record(&self, request: Request) {
        self.state().requests.push(request);
        self.changed.notify_all();
    }

    pub(crate) fn wait_until_stopped(&self) {
        drop(
            self.changed
                .wait_while(self.state(), |state| !state.stopped),
        );
    }

    /// A test's failed assertion inside `wait_for` leaves the state sound, so poison is ignored.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn apply(&self, state: &State) {
        if state.stopped || state.playback.is_absent() {
            self.listener.refuse();
        } else {
            self.listener.listen().expect("the port is still ours");
        }
        self.changed.notify_all();
    }

    fn keep_time_until_stopped(&self) {
        let mut state = self.state();
        while !state.stopped {
            let left = state.playback.catch_up();
            self.apply(&state);
            match self
                .changed
                .wait_timeout(state, left.unwrap_or(Duration::MAX))
            {
                Ok((woken, _)) => state = woken,
                Err(_poisoned) => return,
            }
        }
    }

    fn accept_until_stopped(self: Arc<Self>) {
        while self.wait_until_present() {
            if let Ok(stream) = self.listener.accept() {
                self.clone().spawn_connection(stream);
            }
        }
    }

    fn wait_until_present(&self) -> bool {
        let absent = |state: &mut State| !state.stopped && state.playback.is_absent();
        self.changed
            .wait_while(self.state(), absent)
            .is_ok_and(|state| !state.stopped)
    }

    fn spawn_connection(self: Arc<Self>, stream: TcpStream) {
        self.state().connections += 1;
        let behaviour = self.take_turn();
        // A client that goes away is no fault of the server's.
        thread::spawn(move || drop(connection::handle(&self, stream, behaviour)));
    }
}
