//! A listening socket that can refuse connections for a while without giving up its port.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};

use rustix::net::{self, AddressFamily, Shutdown, SocketFlags, SocketType, sockopt};

const BACKLOG: i32 = 4096;

pub(crate) struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// Starts out refusing.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        // Linux takes back a port that it chose when listening stops, but not one asked for.
        let chosen = bound_socket(address)?;
        let address = chosen.local_addr()?;
        Ok(Self {
            socket: bound_socket(address)?,
            address,
        })
    }

    pub fn listen(&self) -> io::Result<()> {
        Ok(net::listen(&self.socket, BACKLOG)?)
    }

    /// Also makes a blocked `accept` fail.
    pub fn refuse(&self) {
        // On a socket that is not listening, this would stick, and shut every later connection.
        if sockopt::socket_acceptconn(&self.socket) == Ok(true) {
            net::shutdown(&self.socket, Shutdown::Read).expect("it is listening");
        }
    }

    pub fn accept(&self) -> io::Result<TcpStream> {
        self.socket.accept().map(|(stream, _)| stream)
    }
}

fn bound_socket(address: SocketAddr) -> io::Result<TcpListener> {
    let family = if address.is_ipv4() {
        AddressFamily::INET
    } else {
        AddressFamily::INET6
    };
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    net::bind(&socket, &address)?;
    Ok(socket.into())
}
