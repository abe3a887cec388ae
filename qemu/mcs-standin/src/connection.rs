//! One connection, acted out as the script says.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use rustls::{ProtocolVersion, ServerConnection, StreamOwned};

use crate::response::Afterwards;
use crate::server::Shared;
use crate::{Behaviour, Request, Response, TlsVersion};

/// What Go's HTTP server says to bytes that it cannot read.
const BAD_REQUEST: &[u8] = b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n400 Bad Request";
/// And what it says to plain HTTP on a TLS port.
const NOT_TLS: &[u8] =
    b"HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n";

pub(crate) fn handle(server: &Shared, mut socket: TcpStream, first: Behaviour) -> io::Result<()> {
    socket.set_nodelay(true)?;
    match first {
        Behaviour::Absent | Behaviour::ResetEarly => return reset(&mut socket),
        Behaviour::CloseEarly => {}
        Behaviour::StallEarly => server.wait_until_stopped(),
        Behaviour::RawEarly(bytes) => {
            socket.peek(&mut [0])?;
            socket.write_all(&bytes)?;
        }
        _ => converse(server, &socket, first)?,
    }
    // Closing with bytes unread would send a reset, which can overtake what was written.
    socket.shutdown(Shutdown::Write)?;
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

/// Waits for the client to speak, so that it sees a connection made and then lost.
fn reset(socket: &mut TcpStream) -> io::Result<()> {
    socket.peek(&mut [0])?;
    Ok(rustix::net::sockopt::set_socket_linger(
        socket,
        Some(Duration::ZERO),
    )?)
}

fn converse(server: &Shared, mut socket: &TcpStream, first: Behaviour) -> io::Result<()> {
    let peer = socket.peer_addr()?;
    let Some(tls) = server.tls() else {
        return answer_requests(server, socket, peer, first, |_| ()).map(drop);
    };
    let mut start = [0; 5];
    socket.peek(&mut start)?;
    if matches!(&start, b"GET /" | b"HEAD " | b"POST ") {
        return socket.write_all(NOT_TLS);
    }
    // Go closes without an alert when the first record is no handshake, as after a PROXY header.
    if start[0] != 0x16 {
        return Ok(());
    }
    let session = ServerConnection::new(tls.0).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(session, socket);
    while stream.conn.is_handshaking() {
        stream.conn.complete_io(&mut stream.sock)?;
    }
    let version = match stream.conn.protocol_version() {
        Some(ProtocolVersion::TLSv1_2) => TlsVersion::V1_2,
        _ => TlsVersion::V1_3,
    };
    let server_name = stream.conn.server_name().map(str::to_owned);
    let describe = |request: &mut Request| {
        request.tls = Some(version);
        request.server_name = server_name.clone();
    };
    if answer_requests(server, &mut stream, peer, first, describe)? == Afterwards::Close {
        stream.conn.send_close_notify();
        stream.flush()?;
    }
    Ok(())
}

fn answer_requests(
    server: &Shared,
    stream: impl Read + Write,
    peer: SocketAddr,
    first: Behaviour,
    describe: impl Fn(&mut Request),
) -> io::Result<Afterwards> {
    let mut stream = BufReader::new(stream);
    let mut first = Some(first);
    loop {
        let mut request = match Request::read(&mut stream, peer) {
            Ok(request) => request,
            Err(error) if error.kind() == io::ErrorKind::Other => {
                return stream
                    .get_mut()
                    .write_all(BAD_REQUEST)
                    .map(|()| Afterwards::Close);
            }
            Err(error) => return Err(error),
        };
        describe(&mut request);
        let behaviour = first.take().unwrap_or_else(|| server.take_turn());
        let wants_close = request.wants_close();
        match answer(server, stream.get_mut(), request, behaviour)? {
            Afterwards::KeepAlive if wants_close => return Ok(Afterwards::Close),
            Afterwards::KeepAlive => {}
            Afterwards::Hang => {
                let _until_the_client_leaves = io::copy(&mut stream, &mut io::sink());
                return Ok(Afterwards::Drop);
            }
            ending => return Ok(ending),
        }
    }
}

fn answer(
    server: &Shared,
    stream: &mut impl Write,
    mut request: Request,
    behaviour: Behaviour,
) -> io::Result<Afterwards> {
    let response = response_to(server, &request, &behaviour);
    let head_only = request.method == "HEAD";
    request.status = response.as_ref().map(|response| response.status);
    server.record(request);
    if let Behaviour::Delay(delay) = behaviour {
        thread::sleep(delay);
    }
    match (response, behaviour) {
        (Some(response), _) => response.send(stream, head_only),
        (None, Behaviour::Raw(bytes)) => stream.write_all(&bytes).map(|()| Afterwards::Close),
        (None, Behaviour::Stall | Behaviour::StallEarly) => Ok(Afterwards::Hang),
        (None, _) => Ok(Afterwards::Drop),
    }
}

fn response_to(server: &Shared, request: &Request, behaviour: &Behaviour) -> Option<Response> {
    let usual = || server.usual_response(request);
    Some(match *behaviour {
        Behaviour::Serve | Behaviour::Delay(_) => usual(),
        Behaviour::Status(status) => Response::status(status),
        Behaviour::Reply(ref response) => response.clone(),
        Behaviour::Chunked(size) => usual().chunked(size),
        Behaviour::CloseDelimited => usual().close_delimited(),
        Behaviour::Trickle(bytes, pause) => usual().trickle(bytes, pause),
        Behaviour::CutAfter(bytes) => usual().cut_after(bytes),
        Behaviour::StallAfter(bytes) => usual().stall_after(bytes),
        Behaviour::Absent
        | Behaviour::CloseEarly
        | Behaviour::ResetEarly
        | Behaviour::StallEarly
        | Behaviour::RawEarly(_)
        | Behaviour::Stall
        | Behaviour::Raw(_) => return None,
    })
}
