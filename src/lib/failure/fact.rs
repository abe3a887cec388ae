//! The evidence that policy and hints go by. Whoever gives it and whoever reads it name it by one type.

macro_rules! facts {
    ($($(#[$doc:meta])* $variant:ident $key:literal)*) => {
        /// Evidence that a report shows, and that code goes on to read.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fact {
            $($(#[$doc])* $variant,)*
        }

        impl Fact {
            /// Its name in reports.
            pub const fn key(self) -> &'static str {
                match self { $(Self::$variant => $key,)* }
            }
        }
    };
}

facts! {
    /// The status of an HTTP reply.
    Status "status"
    /// How much had arrived.
    Bytes "bytes"
    /// A limit of ours that was passed.
    Limit "limit"
    /// The setting that ended the retries.
    GaveUp "gave_up"
    /// What the system or a program said.
    Error "error"
    /// What a body is, in place of a config.
    Kind "kind"
    /// What an image's mirrors said, before its source was tried.
    MirrorError "mirror_error"
    /// A certificate signing request is approved.
    Approved "approved"
    Program "program"
    /// The code that made a rescue necessary.
    Cause "cause"
    Issuer "issuer"
    DamagedBlocks "damaged_blocks"
    /// The settings that a warning is about.
    Fields "fields"
    /// Settings that were meant for this request, and that Ignition passes over.
    Ignored "ignored"
    /// A spec in which an MCS serves the pool that it refuses in ours.
    NewerSpec "newer_spec_served"
    /// The proxy or web filter that made the reply itself, in the server's place.
    AnsweredBy "answered_by"
    /// The proxies that a reply says it has passed.
    Via "via"
    /// The URL looks like a template.
    Unfilled "unfilled"
    /// The name that DNS answered for, if a search domain made it.
    ResolvedAs "resolved_as"
    Peer "peer"
    /// The DNS server.
    Server "server"
    Route "route"
    Interfaces "interfaces"
    NextHop "next_hop"
    Icmp "icmp"
    /// No proxy was used for a server beyond the gateway.
    Direct "direct"
    /// Another host that holds this machine's address.
    Duplicate "duplicate"
    /// The kernel's network arguments.
    Arguments "arguments"
    /// Network hardware without a driver.
    Unbound "unbound"
    LostAddress "lost_address"
    DhcpSent "dhcp_sent"
    /// The addresses that the rescue has, while the kernel has none.
    RescueGot "rescue_got"
    Switches "switches"
    /// The systemd unit at fault.
    Unit "unit"
    /// The control plane's pod that bootkube waits for.
    Pod "pod"
    /// What Ignition's error leaves unsaid.
    Detail "detail"
    /// The code that made ignfetch delegate.
    Fault "fault"
    /// Why the machine has no address, beside the failure of another program.
    Network "network"
    DnsServers "dns_servers"
    /// Given only when `/run` is all but full.
    RunFree "run_free_kib"
    /// Given only when the initramfs is all but full.
    RootFree "initramfs_free_kib"
    // Each of these lists the NICs of which it is true.
    Unplugged "no_carrier"
    Lacp "lacp"
    TaggedVlans "tagged_vlans"
    NotForwarding "not_forwarding"
    Flapping "flapping"
    NothingArrives "nothing_arrives"
}

/// What the code at a fault knows for sure, and a report says only in words or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    /// The fault has lasted for longer than is normal.
    HasLasted,
    /// The URL is an MCS's.
    Mcs,
    /// Its pool is one that the bootstrap MCS serves.
    ControlPlane,

    /// The stack is smoltcp.
    Smoltcp,
    /// smoltcp cannot do what is asked.
    BeyondSmoltcp,
    AllNicsDown,
    /// By `rd.neednet`, or by whatever has made [`Self::NetworkStarted`] true.
    NetworkAskedFor,
    /// Something other than the rescue has brought a NIC up.
    NetworkStarted,
    StaticAddressGiven,
    BondGiven,
    VlanGiven,

    MalformedArgument,
    /// A VLAN, bond or bridge that the arguments describe does not exist.
    InterfaceNotMade,
    OnlyDhcpv6,
    /// More was offered than was leased.
    DhcpOffered,

    OwnAddress,
    GatewaySilent,
    /// The peer is on this link, and does not answer ARP or ND.
    PeerSilent,
    /// The peer is on this link, and answers ARP or ND.
    PeerPresent,
    /// The way leads through a gateway that answers.
    GatewayPresent,
    /// An ICMP error that only a packet filter sends.
    Filtered,
    /// ICMP's "port unreachable".
    PortRejected,
    /// The last router found nobody at the address.
    HostAbsent,
    /// Any other ICMP error.
    NoWayOn,
    /// More than one interface has an address.
    SeveralNics,
    /// A search domain was appended to a name that had a domain already.
    SearchedFullName,
    InvalidName,
    /// A proxy is set, but not for this URL.
    ProxyPassedOver,

    /// The setting `ca` is given, but has no part in this request.
    CaUnused,
    NoTimeLeft,
    NoTunnel,
    /// The reply is what a TLS port gives to plain HTTP.
    WantsTls,
    MayWantTls,
    NoReply,
    NoSuchFile,
    NotPem,
    DamagedBase64,
    /// The server reset the connection before it sent a byte.
    ResetAtHello,
    /// The server's alert says that it could not parse our hello.
    HelloUnreadable,
    /// The server's certificate is older than the trusted CA of the same name.
    ServerOlder,
    /// Certificates were judged by the time of the `ntp` server.
    NtpTime,
    NtpSilent,
    /// The body is a cloud-config or a script.
    ForCloudInit,
    MachineConfigServed,
    SecretServed,

    /// It is about a unit of the real root, which a person can start again.
    InRealRoot,
    /// The unit waits for others.
    Queued,
    /// The unit does not run, and nothing is about to start it.
    NotStarted,
    /// The unit is the site's own, so its words are left out.
    WordsWithheld,
    /// The kubelet has registered its node.
    Registered,
    /// The machine is too old for the machine API to approve its request.
    PastApproval,

    /// Only stock Ignition could do the fetch, and `hash` or `ca` forbids that.
    RefusedForPin,
    /// Only stock Ignition could do the fetch, and `delegate=never` forbids that.
    RefusedBySetting,
    /// A unit runs Ignition without ignfetch, although `hash` is set.
    Bypassed,
    /// SIGTERM, SIGINT or SIGHUP ended the process.
    Stopped,
    /// The boot or the stage goes on in spite of this.
    Harmless,
    ConfigInPlace,
    CutCmdline,
    /// The watcher of first boot could not be put into the real root.
    FirstbootUnwatched,
    PinWithoutConfig,
    IgnitionGotPast,
    /// The watcher found this, in a unit that is not one of Ignition's stages.
    Watched,

    /// Stock Ignition met the fault, so ignfetch's settings and limits have no part in it.
    ByIgnition,
    /// The server is the platform's metadata service.
    PlatformService,
    /// Stock Ignition has neither ended its fetch nor logged an error.
    IgnitionSilent,
}
