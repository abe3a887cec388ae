//! On a cloud, Ignition first asks the platform for the pointer.

use core::net::IpAddr;

use crate::host::is_link_local;
use crate::url::Url;

/// Those of Ignition's providers that are not on a link-local address.
const HOSTS: [&str; 3] = ["metadata.", "100.100.100.200", "fd00:ec2:"];
/// CloudStack serves this from whichever host is the DHCP server.
const PATH: &str = "/latest/user-data";

/// Whether `url` is a platform's metadata service.
pub fn is_platform_service(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let without_zone = url.host.split('%').next().unwrap_or("");
        without_zone.parse::<IpAddr>().is_ok_and(is_link_local)
            || HOSTS.iter().any(|start| url.host.starts_with(start))
            || url.path == PATH
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platforms_service_is_told_from_a_configs_server() {
        for (url, is_service) in [
            ("http://169.254.42.42/user_data/cloud-init", true),
            ("http://[fe80::a9fe:a9fe%25ens3]/openstack", true),
            ("https://metadata.demo.test/userdata", true),
            ("http://192.0.2.1/latest/user-data", true),
            ("https://api-int.demo.test:22623/config/worker", false),
            ("http://192.0.2.1/metadata.ign", false),
        ] {
            assert_eq!(is_platform_service(url), is_service, "{url}");
        }
    }
}
