//! What switches and neighbours send to a NIC that is listened on.

use ignfetch::failure::{Code, Failure};
use ignfetch::net::args::Arguments;
use ignfetch::net::link::{Hearing, Sample};
use ignfetch::net::stack::FrameInfo;
use ignfetch::time::Instant;

use crate::{assert_printable, network, parts};

/// The input is frames, a second apart. Every other one is tagged with its length.
pub fn heard(input: &[u8]) {
    let (mut hearing, nics) = (Hearing::default(), network::nics());
    let sample = Sample {
        nic: &nics[0],
        is_bonded: false,
        carrier_changes: 0,
    };
    hearing.sample(sample, true, Instant::default());
    hearing.claim([192, 0, 2, 9].into());
    for (frame, second) in parts(input).into_iter().zip(0..) {
        let now = Instant::from_millis(1000 * second);
        let info = FrameInfo {
            nic: nics[0].index,
            vlan: (second % 2 == 1).then_some(frame.len() as u16 % 4096),
            length: frame.len(),
            is_vouched_for: false,
        };
        hearing.hear(info, frame, now);
        let mut failure = Failure::new(Code::NetNoAddress);
        hearing.describe(&mut failure, Arguments::default(), &|_| true, now);
        assert!(
            !failure.evidence().is_trimmed(),
            "one NIC fills the evidence"
        );
        assert_printable(failure);
        hearing.switches().iter().for_each(assert_printable);
    }
}
