//! Every hint that is better than its code's usual one. The first rule that fits is taken, so an
//! exact rule stands above a general one, and what has merely lasted comes last of its code.

use super::Clue::*;
use super::Code::*;
use super::foreign::Issuer;
use super::rules::rules;
use super::{ErrorKind, Fact, Failure, IgnoredField, Layer};

rules! { it:
    // The settings forbid the only remedy.
    _ if it.shows(RefusedForPin) =>
        "Only stock Ignition could do this fetch, and it would not enforce hash or ca. Remove that setting, or the cause."
    _ if it.shows(RefusedBySetting) =>
        "Only stock Ignition could do this fetch, and delegate=never forbids that. Remove that setting, or the cause."
    _ if it.shows(Bypassed) =>
        "hash is set, so start that unit's ExecStart= with '/usr/bin/ignfetch stage --'. To boot with no check, use rd.ignfetch=0."

    // The fault has had its effect, which matters more than its cause.
    Internal | StageFailed if it.shows(Stopped) =>
        "A unit's timeout, a shutdown or a person ended it. Mend the fault that it was waiting on."
    _ if it.shows(FirstbootUnwatched) =>
        "The boot goes on, but nothing will be reported from the real root."
    Delegated if it.shows(IgnitionGotPast) && !it.shows(IgnitionSilent) =>
        "Stock Ignition got past a fault that stopped ignfetch, so the boot goes on. With hash or ca set, it would not."

    // NICs and arguments.
    NetNoDevice if it.has(Fact::Error) =>
        "smoltcp needs root and a kernel with packet sockets. Otherwise use net=kernel."
    NetNoCarrier if it.has(Fact::Error) =>
        "A NIC could not be brought up. The image may lack its firmware."
    NetArgsUnmet if it.shows(BeyondSmoltcp) =>
        "Use one NIC with DHCPv4, SLAAC or a static address, or boot an image with a network manager."
    NetArgsUnmet if it.shows(MalformedArgument) =>
        "Correct the argument. The reason says what is wrong with it."
    NetArgsUnmet if it.shows(InterfaceNotMade) =>
        "The network manager has not made this interface. The image may lack its kernel module, or a keyfile may override the arguments. Read its journal."

    NetRescued if it.has(Fact::Network) =>
        "The boot has not started its network, so nothing is known against that. This machine's failure names the cause."
    NetRescued if it.text_of(Fact::Cause) == Some(NetArgsUnmet.name()) =>
        "The image's network set-up failed. Check ip= and the interface names."
    NetNoCarrier if it.shows(AllNicsDown) && it.shows(NetworkAskedFor) =>
        "The network is asked for, but nothing has brought a NIC up. Check that the network manager runs, and read its journal."
    NetNoCarrier if it.shows(AllNicsDown) =>
        "Nothing has brought a NIC up. Boot with rd.neednet=1."
    NetArgsUnmet | NetNoCarrier if it.has(Fact::Unbound) =>
        "A NIC has no driver, and may be the one that is needed. Add its driver or firmware to the image. Otherwise check the NIC's name and its cable."
    NetNoAddress if it.has(Fact::RescueGot) && !it.shows(NetworkAskedFor) =>
        "ignfetch got an address here, but nothing asked the image to set the network up. Boot with rd.neednet=1."
    NetNoAddress if it.has(Fact::RescueGot) && !it.shows(StaticAddressGiven) =>
        "ignfetch got an address here, but the network manager did not. Check its keyfiles and the NIC named in ip=, and read its journal."

    // What was heard on the link.
    _ if it.has(Fact::Duplicate) =>
        "Another host has this machine's address. Find it by its MAC, and change one of the two addresses."
    _ if it.has(Fact::Flapping) =>
        "The link keeps going down and up. Check the cable, the transceiver, and the port's speed and error counters."
    _ if it.has(Fact::Lacp) && is_cut_off(it) && it.shows(BondGiven) =>
        "The switch port speaks LACP and gets no answer. The bond needs mode=802.3ad, and this NIC among its members."
    _ if it.has(Fact::Lacp) && is_cut_off(it) =>
        "The switch port speaks LACP, but its NIC is in no bond. Add bond=bond0:NICS:mode=802.3ad for the kernel's stack, or let the port work without LACP."
    _ if it.has(Fact::NotForwarding) && is_cut_off(it) =>
        "Spanning tree seems not to forward on this port yet, which can take 30 seconds. Make it an edge port (portfast)."
    NetNoAddress if it.shows(StaticAddressGiven) && !it.shows(Smoltcp) && !it.shows(NetworkAskedFor) =>
        "The address given in ip= has not been set. The network manager acts on it only with rd.neednet=1."
    NetNoAddress if it.shows(StaticAddressGiven) && !it.shows(Smoltcp) =>
        "The network manager has not set the address given in ip=. Another host may hold it, or a keyfile may override the arguments. Read its journal."
    NetNoAddress if it.shows(OnlyDhcpv6) && it.shows(Smoltcp) =>
        "The router leaves addresses to DHCPv6, which smoltcp lacks. Use ip= with a static address, or the kernel's network."
    NetNoAddress if it.shows(OnlyDhcpv6) =>
        "The router leaves addresses to DHCPv6. Check that server, and that ip= allows DHCPv6."
    _ if it.has(Fact::TaggedVlans) && is_alone(it) && it.shows(VlanGiven) =>
        "The port carries other VLANs than the one in vlan=. Correct the ID, or add that VLAN to the port."
    _ if it.has(Fact::TaggedVlans) && is_alone(it) =>
        "Nothing answers untagged, but the port carries tagged VLANs. Add vlan=NIC.ID:NIC and use that name in ip=, or set the port's native VLAN."
    NetNoAddress if it.has(Fact::NothingArrives) =>
        "Nothing at all arrives on this port. It may be blocked, wait for 802.1X, or be in an empty VLAN. Otherwise the network has no DHCP server."
    NetNoAddress if it.has(Fact::LostAddress) =>
        "The address was lost. If it was leased, the DHCP server has stopped renewing it."
    NetNoAddress if it.has(Fact::DhcpSent) && !it.shows(Smoltcp) && !it.shows(NetworkAskedFor) && !it.shows(DhcpOffered) =>
        "ignfetch gets no lease here: check the DHCP server and the port's VLAN. Nothing asked the image to set the network up either: boot with rd.neednet=1."
    NetNoAddress if it.shows(DhcpOffered) =>
        "A DHCP server answers, but no usable lease came of it. Check its reservation for this MAC, and look for a second server."
    NetNoRoute | DnsNoResolver if it.has(Fact::Unplugged) =>
        "A NIC that the arguments name has no link. Check its cable and its switch port."

    // The path.
    TcpRefused | TcpTimeout | TcpUnreachable | HttpHeaderTimeout | Http5xx | HttpDenied | HttpNotFound
    if it.shows(PlatformService) =>
        "This is the platform's metadata service. Check that the image is for this platform, and that the machine may use the service."
    _ if it.shows(OwnAddress) =>
        "That address is this machine's own. Check the DNS record, and that DHCP does not hand out the server's address."
    _ if it.shows(GatewaySilent) =>
        "The gateway does not answer. Check its address and the netmask. The port may be in the wrong VLAN, or the route on the wrong NIC."
    TcpRefused | TcpTimeout | TcpUnreachable | TlsClosedEarly | CertUnknownCa | CertNameMismatch | HttpNotFound
    if it.shows(SearchedFullName) =>
        "DNS answered for the name with a search domain appended, perhaps from a wildcard. Add a record for the name in the URL itself."
    _ if it.ignores(IgnoredField::Proxy) && it.code.is_before_connection() && it.code.layer() >= Layer::Dns && it.code != ProxyUnreachable =>
        "A proxy setting in the config was ignored. It needs ignition.version 3.1.0 or later, and its exact spelling."
    _ if it.shows(Filtered) =>
        "A firewall rejects this port, on the host that sent the ICMP error. Open it for the machine network."
    TcpRefused | ProxyUnreachable if it.shows(PortRejected) =>
        "A firewall rejects this port, or a service there has no back end: a closed port would answer with a reset. Check the sender of the ICMP error."
    DnsTimeout if it.shows(PortRejected) =>
        "No DNS server listens at that address, or its firewall rejects port 53. Check the address, and start the server."
    DnsTimeout if it.shows(PeerSilent) =>
        "No host on this link answers for the DNS server's address. Check that address, the netmask and the port's VLAN."
    TcpTimeout | TcpUnreachable | DnsTimeout if it.shows(SeveralNics) && it.shows(GatewayPresent) && !it.shows(HostAbsent) =>
        "The route may take the wrong NIC: check which one has the default route. Otherwise the host is down, a firewall is in the way, or this network needs a proxy."
    DnsTimeout if it.has(Fact::Icmp) =>
        "A router cannot reach the DNS server. Check the server's address, and the routes of the ICMP error's sender."
    DnsNxdomain if it.shows(InvalidName) =>
        "This is not a valid DNS name. Correct the name in the URL."
    TcpTimeout if it.shows(NoTimeLeft) =>
        "No time was left to try. Raise the deadline, or the config's httpTotal."
    TcpUnreachable | TcpTimeout if it.shows(PeerSilent) && awaits_bootstrap(it) =>
        "No host holds that address on this link. Check the VIP's holder, the netmask and the port's VLAN. If the bootstrap machine held it and is gone, bring it back."
    TcpUnreachable | TcpTimeout | ProxyUnreachable | TftpTimeout if it.shows(PeerSilent) =>
        "No host holds that address on this link. Check the address or the VIP's holder, the netmask and the port's VLAN."
    TcpUnreachable if it.shows(PeerPresent) =>
        "The host is there, so its firewall rejects this port, or it forwards to a server that is gone. Check both."
    TcpUnreachable if it.shows(NoWayOn) && it.has(Fact::Direct) && !it.shows(ProxyPassedOver) =>
        "The sender of the ICMP error has no way to that address. Check the address and the routes. The fetch went direct: if this network needs a proxy, set one."
    TcpUnreachable if it.shows(NoWayOn) =>
        "The sender of the ICMP error has no way to that address. Check the address and the routes."
    TcpUnreachable if it.shows(HostAbsent) =>
        "No host holds that address, says the sender of the ICMP error. Check the address or the VIP's holder, and that router's routes."
    TcpUnreachable if it.shows(GatewayPresent) =>
        "A router or a firewall turns the connection back. Check that a host holds the address or VIP, the routes to it, and that the port is open."
    TcpTimeout if it.shows(PeerPresent) =>
        "The host is there but this port is silent, so a firewall probably drops it. Open it for the machine network."
    TcpTimeout if it.has(Fact::Direct) && it.shows(ProxyPassedOver) =>
        "The host may be down, or a firewall may drop this port. The fetch went direct, because noProxy or the URL's scheme leaves the proxy out."
    TcpTimeout if it.has(Fact::Direct) && awaits_bootstrap(it) =>
        "A firewall may drop this port, or the host is down. The fetch went direct, with no proxy. If that host was the bootstrap machine, bring it back."
    TcpTimeout if it.has(Fact::Direct) =>
        "The host may be down, or a firewall may drop this port. The fetch went direct: if this network needs a proxy, set one."
    TcpRefused if awaits_bootstrap(it) =>
        "No MCS or load balancer listens there. A new control plane gets its config from the bootstrap MCS: if that machine is gone, bring it back."
    TcpRefused if it.shows(Mcs) =>
        "No MCS or load balancer listens there yet. Check the bootstrap machine, or the control plane, and the balancer."

    // The proxy.
    _ if it.shows(NoTunnel) =>
        "The proxy opened no tunnel. A firewall may keep it from the server's port, or the server belongs in noProxy."
    ProxyDenied if it.status() >= 500 =>
        "The proxy could not reach the server. It may not be up yet, or it belongs in noProxy."

    // TLS.
    TlsClosedEarly if it.has(Fact::Bytes) =>
        "The server began the handshake, then went away. It may be restarting."
    TlsClosedEarly if awaits_bootstrap(it) =>
        "The load balancer may have no MCS behind it, or send it a PROXY header. A new control plane needs the bootstrap MCS: if that is gone or left out, bring it back."
    TlsClosedEarly if it.shows(Mcs) =>
        "The load balancer may have no MCS behind it, or send it a PROXY header, which an MCS does not take."
    // Some servers send no alert, and then the causes look the same.
    TlsClosedEarly if it.shows(ResetAtHello) =>
        "The load balancer may have no server behind it, or send it a PROXY header. If other clients get through, the server lacks AES-GCM with ECDHE."
    TlsAlert if it.shows(HelloUnreadable) =>
        "The server could not read the handshake. A load balancer may send it a PROXY header, or something between may damage the stream."
    CertUnknownCa if it.issuer() == Some(Issuer::ApiServer) =>
        "This is the API server, not the MCS. The URL needs port 22623, and the load balancer must send that to 22623, not to 6443."
    CertUnknownCa if it.shows(Mcs) && it.issuer() == Some(Issuer::Ingress) =>
        "This is the cluster's ingress, not the MCS. Check the DNS record, and the load balancer's back ends for this port."
    CertCaKeyMismatch if it.shows(ServerOlder) =>
        "The server is older than the pointer config. Either it is left from an earlier install, or the installer was run again: use the configs of one run."
    CertNameMismatch if it.shows(Mcs) =>
        "The URL needs the cluster's api-int name. If it has that, another server answers: check the DNS record, and the load balancer's back ends for this port."
    CertUnknownCa if it.has(Fact::DamagedBlocks) =>
        "A damaged PEM block among the trusted CAs was skipped. If it was the issuer's, save it again."
    CertUnknownCa if it.ignores(IgnoredField::Security) =>
        "The config's CA was ignored. Check its ignition.version, and the spelling of the key shown."
    CertUnknownCa if it.shows(CaUnused) =>
        "The setting ca is trusted only for the source. Add this issuer to the config's certificateAuthorities, or stop the load balancer from ending TLS."

    CertNotYetValid | CertExpired if it.shows(NtpSilent) =>
        "The ntp server did not answer, so this machine's clock was used. If that is wrong, mend either of them. Otherwise renew the certificate."
    CertNotYetValid if it.shows(NtpTime) =>
        "The time is the ntp server's, so either that is slow, or the clock of the host that made the certificate was fast."
    CertExpired if it.shows(NtpTime) =>
        "Renew the certificate. The time shown is the ntp server's."

    // Who answered, and with what.
    Http5xx if it.has(Fact::AnsweredBy) && it.status() != 511 =>
        "A proxy or web filter answered in the server's place. Check that the server is up, and that the proxy can reach it and allows it."
    HttpDenied | HttpNotFound | Http4xx | Http5xx if it.has(Fact::AnsweredBy) =>
        "A proxy or web filter answered in the server's place. Have it allow this host, or let the machine network pass around it."
    HttpMalformed if it.shows(WantsTls) =>
        "This port speaks TLS. Use https:// in the URL."
    HttpDenied | HttpNotFound | Http4xx | SpecAcceptRejected | Http5xx
    if it.ignores(IgnoredField::HttpHeaders) && !matches!(it.status(), 408 | 429 | 500..=510) =>
        "The header was never sent, because the config's spec lacks httpHeaders. Raise its ignition.version to 3.1.0 or later."
    Http4xx if matches!(it.status(), 408 | 429) && it.shows(ByIgnition) =>
        "The server is busy or limits its rate. Ignition gives up on that, so boot fewer machines at a time."
    Http4xx if matches!(it.status(), 408 | 429) =>
        "The server is busy or limits its rate. It will be asked again."
    HttpNotFound | HttpDenied | Http4xx | SpecAcceptRejected if it.has(Fact::Unfilled) =>
        "A variable in the URL seems not to have been filled in. Check the boot script or the template that made it."
    HttpDenied | Http4xx if it.has(Fact::Via) && matches!(it.status(), 403 | 451) =>
        "The reply came through a proxy or web filter, so either that or the server refused. Check the proxy's rules for this host, then the server's."
    Http4xx if it.shows(MayWantTls) =>
        "A port that expects TLS answers plain HTTP so. Try https:// in the URL."
    Http5xx if it.status() == 511 =>
        "From HyperShift, this means that the token is unknown or was rotated: use the NodePool's current user data. Otherwise a captive portal wants a login."
    Http5xx if it.has(Fact::NewerSpec) =>
        "The boot image is too old: the MCS serves this pool only in a newer spec. Use the boot image of the cluster's release."
    // Nobody has asked for a newer spec, which would tell these apart.
    Http5xx if it.status() == 500 && it.shows(Mcs) && it.shows(ByIgnition) =>
        "An MCS answers 500 for a pool that is missing or not ready (see: oc get mcp), and for a boot image too old for the pool's config. Its log says which."
    Http5xx if it.status() == 500 && it.shows(ControlPlane) =>
        "The MCS cannot render this pool. Read the machine-config-server log."
    Http5xx if it.status() == 500 && it.shows(Mcs) =>
        "An MCS answers 500 both for a pool it cannot serve yet, as during bootstrap, and for a mistyped one. Look for the pool in: oc get mcp"
    HttpNotFound if it.shows(Mcs) =>
        "The bootstrap MCS answers 404 when it lacks the pool's file or its rendered config: read its log and bootkube's. Otherwise another server is answering."
    BodyTruncated if it.shows(NoReply) =>
        "The connection closed before any reply. The server may be restarting, or a load balancer has none behind it or sends it a PROXY header."

    // The content.
    BodyYaml | HashMismatch if it.shows(ForCloudInit) =>
        "This is for cloud-init. Ignition needs its own JSON: write a Butane config and convert it with butane."
    BodyYaml | HashMismatch if it.shows(MachineConfigServed) =>
        "A MachineConfig is applied to the cluster, not to a machine. Boot with the pool's pointer config."
    BodyYaml if it.shows(SecretServed) =>
        "This is a Secret. A machine needs its decoded userData. For ignfetch check, save the Secret with -o json."
    BodyBase64 if it.shows(DamagedBase64) =>
        "The base64 is cut or damaged. Copy all of it again."
    HashMismatch if it.has(Fact::Kind) =>
        "What was served is no config, and kind says what it is. Check the URL, and put the config itself there."
    ConfigInvalid if it.shows(NotPem) =>
        "A CA must be given as PEM certificates and nothing else. Save it again."
    ConfigNotFound if it.shows(PinWithoutConfig) =>
        "The setting hash names a config, but this boot was given none."
    ConfigNotFound if it.shows(NoSuchFile) =>
        "The file does not exist. Correct its path."
    SchemeUnsupported if it.shows(InvalidName) =>
        "Write the host as an ASCII name (xn--...) or as an address without a zone."
    SpecFieldIgnored if it.ignores(IgnoredField::Append) =>
        "Rename append to merge, as spec 3 calls it. Nothing that it lists was fetched."
    SpecFieldIgnored if it.ignores(IgnoredField::Merge) =>
        "Rename merge to append, as spec 2 calls it. Nothing that it lists was fetched."

    // Another program's error, where the machine explains it.
    Delegated | StageFailed | StageStalled
    if it.text_of(Fact::Fault) == Some(HostNoSpace.name()) || (it.has(Fact::RunFree) && says(it, ErrorKind::NoSpace)) =>
        "/run is full, so this machine has too little memory. Give it more, or make the config smaller."
    StageFailed | StageStalled if it.has(Fact::Network) && (needs_dns(it) || says(it, ErrorKind::Unreachable)) =>
        "This machine has no address. Check its link and the DHCP server, and that the kernel arguments ask for the network."
    StageFailed | StageStalled if it.has(Fact::DnsServers) && !it.lists(Fact::DnsServers) && needs_dns(it) =>
        "This machine has no DNS server. Have DHCP offer one, or set nameserver=."

    // A unit whose error is of no known kind.
    _ if it.shows(WordsWithheld) =>
        "The words of a site's own unit may hold secrets, so they are left out. Read them with 'journalctl -u', or use the setting logs, or decode --logs."
    StageFailed if it.shows(Watched) && !it.has(Fact::Error) =>
        "The machine waits in an emergency shell. There, journalctl -b says why."
    StageFailed if it.shows(Watched) =>
        "Mend what the error names, and boot again."
    StageStalled if it.has(Fact::Unit) && it.has(Fact::Error) =>
        "The unit keeps trying. Mend what its error names, and it will go on."
    StageStalled if it.shows(Watched) =>
        "The unit has long been silent. It may wait for a disk or a server, or copy a very large disk."

    // Stock Ignition's fetch, where the usual hint speaks of what only ignfetch has.
    Delegated if it.shows(ByIgnition) =>
        "Stock Ignition does this fetch and is not getting through. See its error."
    Delegated if it.shows(IgnitionSilent) =>
        "Stock Ignition has not finished this fetch, and names no error. A download may hang, or the platform's config drive may be missing."
    TlsAlert if it.shows(ByIgnition) =>
        "The server must share a TLS version and a cipher with Ignition, and need no client certificate."
    CertUnknownCa if it.shows(ByIgnition) =>
        "Add the issuer to the pointer's certificateAuthorities, or stop the load balancer from ending TLS."
    CertNotYetValid if it.shows(ByIgnition) =>
        "This machine's clock is probably slow. Set it."
    CertExpired if it.shows(ByIgnition) =>
        "Renew the certificate. If the clock shown is wrong, set it."
    CertInvalid if it.shows(ByIgnition) =>
        "Mend what the error names: the certificate, or this machine's clock."
    HttpHeaderTimeout if it.shows(ByIgnition) =>
        "The server may be overloaded. The pointer's httpResponseHeaders can give it longer."
    SpecUnsupported if it.shows(ByIgnition) =>
        "This boot image's Ignition does not take the config's spec. Use the boot image and the pointer of the cluster's release."

    // This machine, and ignfetch itself.
    HostIo if it.has(Fact::GaveUp) && it.has(Fact::Bytes) =>
        "Check the program that writes to this pipe, or raise the deadline."
    HostIo if it.shows(ConfigInPlace) && it.has(Fact::Program) =>
        "The config is in place. Check exec, and that the image holds the program and its libraries."
    HostIo if it.shows(ConfigInPlace) =>
        "The config is in place, but the kernel would not power the machine off."
    ArgsInvalid if it.shows(CaUnused) =>
        "Nothing vouches for a source without TLS. Serve it over https://, or set hash and remove ca."
    ArgsInvalid if it.shows(CutCmdline) =>
        "Shorten the kernel command line: move settings into /etc/ignfetch.conf."
    Internal if it.shows(Harmless) =>
        "The stage goes on unharmed. Please file a bug with this report."

    // First boot and the join.
    _ if it.shows(NotStarted) =>
        "Nothing is about to start the unit. Look for a failed or masked unit that it needs, then reboot."
    StageFailed if it.shows(InRealRoot) =>
        "Mend what the error names, then restart the unit or reboot. Its journal has the rest."
    StageStalled if it.shows(Queued) =>
        "The unit is waiting for others. Look at the journal of those in jobs."
    StageStalled if it.shows(InRealRoot) =>
        "The unit shows no progress and logs no error. A download may hang or be very slow, so check the way to the registry or its proxy."
    JoinLocalhost if it.shows(Registered) =>
        "It has registered under that name. Give it a host name, delete that node with 'oc delete node', and provision it again."
    JoinCsrPending if it.has(Fact::Approved) =>
        "'oc get csr' shows it approved, but nothing has signed it. Check kube-controller-manager."
    JoinCsrPending if it.shows(PastApproval) =>
        "The machine API approves none after a Machine's first two hours. Find it with 'oc get csr', then 'oc adm certificate approve NAME'."
}

/// Nothing on the link has answered, not even a DHCP server or the gateway.
fn is_alone(it: &Failure) -> bool {
    (it.code == NetNoAddress && !it.shows(DhcpOffered)) || it.shows(GatewaySilent)
}

/// Nothing on the link has answered, or the one host that was asked has not.
fn is_cut_off(it: &Failure) -> bool {
    is_alone(it) || it.shows(PeerSilent)
}

fn says(it: &Failure, kind: ErrorKind) -> bool {
    it.error_kind() == Some(kind)
}

fn needs_dns(it: &Failure) -> bool {
    says(it, ErrorKind::Lookup) || says(it, ErrorKind::NoResolver)
}

fn awaits_bootstrap(it: &Failure) -> bool {
    it.shows(ControlPlane) && it.shows(HasLasted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lasting_adds_to_an_exact_hint_or_leaves_it_alone() {
        for (code, clue, words) in [
            (TcpUnreachable, Filtered, "A firewall rejects"),
            (TcpUnreachable, PeerSilent, "No host holds"),
            (TcpUnreachable, GatewaySilent, "The gateway"),
            (TcpTimeout, PeerPresent, "firewall probably drops"),
            (TcpRefused, OwnAddress, "machine's own"),
            (TcpRefused, SearchedFullName, "wildcard"),
        ] {
            let fresh = Failure::new(code).noting(clue).noting(Mcs);
            let lasting = fresh.clone().noting(ControlPlane).noting(HasLasted);
            for hint in [fresh.advice(), lasting.advice()] {
                assert!(hint.contains(words), "{hint}");
            }
            let blames_bootstrap = lasting.advice().contains("bootstrap");
            assert_eq!(blames_bootstrap, clue == PeerSilent);
        }
    }
}
