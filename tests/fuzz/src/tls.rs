//! A TLS handshake with a server that cannot pass it.

use embedded_io_async::{Read, Write};
use fakes::{MemoryFiles, SeededEntropy, VirtualClock};
use ignfetch::host::Host;
use ignfetch::net::TcpStream;
use ignfetch::time::Instant;
use ignfetch::tls::{Buffers, CaSetting, CertificateClock, MaybeTls, Trust};
use ignfetch::trace::Trace;

use crate::assert_printable;
use crate::canned::Canned;
use crate::split::Split;

/// The input is all that the server sends. Not even a caller that ignores the failure gets a
/// request to it.
pub fn handshake(input: &[u8]) {
    let (clock, net) = (VirtualClock::default(), Canned::new(&[input], Split::Whole));
    let host = Host {
        clock: &clock,
        entropy: &SeededEntropy::new(0),
        files: &MemoryFiles::default(),
        net: &net,
    };
    let trust = Trust {
        roots: &CaSetting(None),
        clock: &CertificateClock::new(None),
    };
    let mut buffers = Box::new(Buffers::new());
    clock.block_on(async {
        let tcp = TcpStream::connect(&net, ([192, 0, 2, 1], 443).into()).await;
        let mut stream = MaybeTls::new(tcp.expect("a connection"));
        let (deadline, trace) = (Instant::NEVER, Trace::default());
        let secured = stream.secure(host, "a.test", trust, deadline, trace, &mut buffers);
        assert_printable(secured.await.expect_err("nobody is trusted"));
        let sent = net.requests.borrow().clone();
        assert!(stream.write(b"GET").await.is_err() && stream.read(&mut [0]).await.is_err());
        assert_eq!(*net.requests.borrow(), sent);
    });
}
