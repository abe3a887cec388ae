//! ignfetch on a machine that is cabled to a router with real dnsmasq, each in a network namespace.

/// Runs a test, a function of a [`lab::Backend`], on each back end.
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn kernel() {
                super::$test(crate::lab::Backend::Kernel);
            }

            #[test]
            fn smoltcp() {
                super::$test(crate::lab::Backend::Smoltcp);
            }
        }
    )*};
}

mod arguments;
mod dhcp;
mod dns;
mod ipv6;
mod lab;
mod links;
mod listening;
mod ntp;
mod path;
mod rescue;
mod tcp;
mod trunk;
mod udp;
