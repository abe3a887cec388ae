//! Every code, with what it means and the usual advice. Codes are never renamed or reused.

use core::fmt;

use super::Layer;

/// How a machine is doing, from best to worst while a stage runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ok,
    Running,
    /// May heal alone.
    Waiting,
    /// Still retrying, but needs a person.
    Stuck,
    Failed,
}

impl State {
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [
            Self::Ok,
            Self::Running,
            Self::Waiting,
            Self::Stuck,
            Self::Failed,
        ];
        all.into_iter().find(|state| state.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Stuck => "stuck",
            Self::Failed => "failed",
        }
    }
}

/// What a code is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Link,
    Address,
    Dns,
    Tcp,
    Proxy,
    Tls,
    Certificate,
    Http,
    Tftp,
    /// What was fetched.
    Content,
    /// This machine, or ignfetch itself.
    Machine,
    /// A unit that ignfetch watches.
    Stage,
    Other,
}

macro_rules! codes {
    ($($variant:ident $name:literal $topic:ident $state:ident $meaning:literal $hint:literal)*) => {
        /// The lowest layer observed to be broken.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $(#[doc = $meaning] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn topic(self) -> Topic {
                match self { $(Self::$variant => Topic::$topic,)* }
            }

            /// `Running` for a warning, which leaves the state as it is.
            pub const fn first_state(self) -> State {
                match self { $(Self::$variant => State::$state,)* }
            }

            pub const fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }

            pub const fn hint(self) -> &'static str {
                match self { $(Self::$variant => $hint,)* }
            }
        }
    };
}

impl Code {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    pub const fn is_warning(self) -> bool {
        matches!(self.first_state(), State::Running)
    }

    /// The layer at which a fetch with this fault stopped.
    pub const fn layer(self) -> Layer {
        match self.topic() {
            Topic::Link => Layer::Link,
            Topic::Address => Layer::Address,
            Topic::Dns => Layer::Dns,
            Topic::Tcp => Layer::Tcp,
            Topic::Proxy => Layer::Proxy,
            Topic::Tls | Topic::Certificate => Layer::Tls,
            Topic::Http => Layer::Http,
            Topic::Tftp => Layer::Tftp,
            Topic::Machine if matches!(self, Self::HostNoEntropy) => Layer::Tls,
            Topic::Content | Topic::Machine | Topic::Stage | Topic::Other => Layer::Config,
        }
    }

    /// Whether the attempt ended before any server had accepted a connection.
    pub fn is_before_connection(self) -> bool {
        self.layer() <= Layer::Tcp || matches!(self, Self::ProxyUnreachable | Self::HostNoEntropy)
    }

    pub fn is_about_certificate(self) -> bool {
        self.topic() == Topic::Certificate
    }

    /// Whether a server answered, with something other than the config.
    pub fn is_about_answer(self) -> bool {
        matches!(self.topic(), Topic::Http | Topic::Tftp | Topic::Content)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

codes! {
    NetNoDevice "NET_NO_DEVICE" Link Waiting
        "No network device was found"
        "The image may lack this NIC's driver or firmware. Add it, or attach a NIC."
    NetNoCarrier "NET_NO_CARRIER" Link Waiting
        "No network device that is needed has a link"
        "Check the cable and the switch port."
    NetNoAddress "NET_NO_ADDRESS" Address Waiting
        "There is a link but no IP address"
        "Check the DHCP server and the port's VLAN, or set a static address with ip=."
    NetNoRoute "NET_NO_ROUTE" Address Waiting
        "There is no route to the server"
        "Check the gateway given by DHCP or ip=, and that the server has an address in this network's IP family."
    NetArgsUnmet "NET_ARGS_UNMET" Link Waiting
        "A network kernel argument cannot be met"
        "Correct the argument so that it names what this machine has."
    DnsNoResolver "DNS_NO_RESOLVER" Dns Waiting
        "There is a name to resolve but no DNS server"
        "Have DHCP offer a DNS server, or set nameserver=."
    DnsNxdomain "DNS_NXDOMAIN" Dns Waiting
        "DNS has no address for the name"
        "Add the DNS record, or correct the name in the URL."
    DnsServfail "DNS_SERVFAIL" Dns Waiting
        "The DNS server failed or refused to answer"
        "Check the DNS server's zone and forwarders, and that it serves this network."
    DnsTimeout "DNS_TIMEOUT" Dns Waiting
        "The DNS server does not answer"
        "Check the DNS server's address, and that port 53 is open from this network."
    TcpRefused "TCP_REFUSED" Tcp Waiting
        "The connection was refused"
        "Nothing listens on that port. Start the server or its load balancer."
    TcpTimeout "TCP_TIMEOUT" Tcp Waiting
        "The connection attempt got no answer"
        "The host may be down, or a firewall may drop this port."
    TcpUnreachable "TCP_UNREACHABLE" Tcp Waiting
        "The server's address cannot be reached"
        "No host may hold that address yet. Check the address or VIP, and the routers between."
    ProxyUnreachable "PROXY_UNREACHABLE" Proxy Waiting
        "The proxy cannot be reached"
        "Check the proxy's address and that it runs, or list the server in noProxy."
    ProxyAuthRequired "PROXY_AUTH_REQUIRED" Proxy Stuck
        "The proxy wants a valid user name and password"
        "Correct the credentials in the proxy URL, or list the server in noProxy."
    ProxyDenied "PROXY_DENIED" Proxy Stuck
        "The proxy refused to connect to the server"
        "Allow this host and port on the proxy, or list the server in noProxy."
    TlsClosedEarly "TLS_CLOSED_EARLY" Tls Waiting
        "The connection closed before TLS began"
        "The load balancer may have no server behind it, or send it a PROXY header that it does not expect. Check the back ends."
    TlsStalled "TLS_STALLED" Tls Waiting
        "The TLS handshake fell silent"
        "Large packets may be getting lost: check the MTU along the path. Otherwise the server hangs."
    TlsNotTls "TLS_NOT_TLS" Tls Stuck
        "The port does not speak TLS"
        "Check the URL's scheme and port, and that the load balancer passes TCP through."
    TlsAlert "TLS_ALERT" Tls Stuck
        "The TLS session was refused or broke"
        "The server must offer AES-GCM, in TLS 1.3 or in 1.2 with ECDHE, and need no client certificate."
    CertUnknownCa "CERT_UNKNOWN_CA" Certificate Stuck
        "No trusted CA issued the server's certificate"
        "Add the issuer to the config's certificateAuthorities or the ca setting, or stop the load balancer from ending TLS."
    CertCaKeyMismatch "CERT_CA_KEY_MISMATCH" Certificate Stuck
        "The trusted CA has the issuer's name but another key"
        "The pointer config is probably from another install. Use the one made with this cluster."
    CertNameMismatch "CERT_NAME_MISMATCH" Certificate Stuck
        "The server's certificate is for another name"
        "Use one of the certificate's names in the URL, or reissue it with this name as a SAN."
    CertNotYetValid "CERT_NOT_YET_VALID" Certificate Waiting
        "The certificate is not valid yet"
        "This machine's clock is probably slow. Set it, or boot with ignfetch.ntp=SERVER."
    CertExpired "CERT_EXPIRED" Certificate Stuck
        "The certificate has expired"
        "Renew the certificate. If the clock shown is wrong, set it, or boot with ignfetch.ntp=SERVER."
    CertInvalid "CERT_INVALID" Certificate Stuck
        "A certificate cannot be used"
        "Reissue or replace the certificate; the reason says what is wrong with it."
    HttpHeaderTimeout "HTTP_HEADER_TIMEOUT" Http Waiting
        "The request was sent but no reply came in time"
        "The server may be overloaded. The next attempt waits longer."
    Http5xx "HTTP_5XX" Http Waiting
        "The server answered with an error of its own"
        "Read the server's log."
    HttpNotFound "HTTP_NOT_FOUND" Http Stuck
        "The server has nothing at this URL"
        "Correct the path, or put the file on the server."
    HttpDenied "HTTP_DENIED" Http Stuck
        "The server denied access"
        "Check the credentials or token, and the file's permissions on the server."
    Http4xx "HTTP_4XX" Http Stuck
        "The server rejected the request"
        "Check the URL and headers, and read the server's log."
    HttpMalformed "HTTP_MALFORMED" Http Stuck
        "The reply is not usable HTTP"
        "Check the URL's scheme and port: another service may be listening there."
    HttpRedirectRefused "HTTP_REDIRECT_REFUSED" Http Stuck
        "A redirect was not followed"
        "Mend the redirect on the server, or use the final URL."
    TftpTimeout "TFTP_TIMEOUT" Tftp Waiting
        "The TFTP server does not answer"
        "Check that it runs, and that UDP is open from it to this machine on all ports."
    TftpError "TFTP_ERROR" Tftp Stuck
        "The TFTP server answered with an error"
        "Check the file's name and permissions. The name is sent with its leading slash."
    BodyTruncated "BODY_TRUNCATED" Http Waiting
        "The download was cut short"
        "The server may have restarted, or a load balancer may cut long replies."
    BodyStalled "BODY_STALLED" Http Waiting
        "The download stopped moving"
        "Large packets may be getting lost: check the MTU along the path. Otherwise the server hangs."
    BodySlow "BODY_SLOW" Http Waiting
        "The download moves, but very slowly"
        "Look for packet loss or a rate limit on the path, and at the load of the server."
    BodyEmpty "BODY_EMPTY" Content Stuck
        "A referenced config is empty"
        "Put the config on the server, or remove the reference. Ignition would silently apply nothing at all."
    BodyTooLarge "BODY_TOO_LARGE" Content Stuck
        "The config is larger than max-size"
        "Check that the URL names a config and not an image, or raise max-size."
    BodyGzipCorrupt "BODY_GZIP_CORRUPT" Content Stuck
        "The data is not valid gzip"
        "Compress the file again, or remove \"compression\" from the reference."
    BodyHtml "BODY_HTML" Content Stuck
        "This is a web page, not a config"
        "A login page or a file viewer may be in the way. Use the URL of the raw file."
    BodyYaml "BODY_YAML" Content Stuck
        "This is YAML or a script, not an Ignition config"
        "Convert it to Ignition JSON with butane."
    BodyBase64 "BODY_BASE64" Content Stuck
        "This is base64 that was not decoded"
        "Decode it with base64 -d, and use the result."
    BodyJsonSyntax "BODY_JSON_SYNTAX" Content Stuck
        "The config is not valid JSON"
        "Mend the file at the line and column shown, or generate it again."
    HashMismatch "HASH_MISMATCH" Content Stuck
        "The content does not match its hash"
        "The file changed after the hash was taken. Restore it, or update the hash."
    SpecMissing "SPEC_MISSING" Content Stuck
        "The JSON has no ignition.version"
        "Check that this is an Ignition config, and give it an ignition.version."
    SpecUnsupported "SPEC_UNSUPPORTED" Content Stuck
        "The config's spec version is not accepted"
        "Use a config in the accepted range, or a boot image whose Ignition takes this version."
    SpecAcceptRejected "SPEC_ACCEPT_REJECTED" Http Stuck
        "The server rejected every spec version asked for"
        "The boot image may be too old for this cluster. Use the boot image of the cluster's release."
    ConfigNotFound "CONFIG_NOT_FOUND" Content Failed
        "No config was found"
        "Give the machine a config: a URL in ignition.config.url=, or a file in a place listed."
    ConfigInvalid "CONFIG_INVALID" Content Stuck
        "The config's ignition section breaks its spec"
        "Mend the field at the path shown; ignition-validate checks a whole config."
    ConfigCycle "CONFIG_CYCLE" Content Stuck
        "The configs refer to each other in a circle"
        "Remove the reference that leads back to an earlier config."
    ConfigLimit "CONFIG_LIMIT" Content Stuck
        "The config passes a fixed limit"
        "Bring the config under the limit shown."
    SchemeUnsupported "SCHEME_UNSUPPORTED" Other Stuck
        "The URL's scheme cannot be fetched"
        "Serve the config over https, http or tftp, or embed it as a data: URL."
    HostNoEntropy "HOST_NO_ENTROPY" Machine Waiting
        "The kernel's random generator is not seeded yet"
        "Attach a random source such as virtio-rng, or boot with random.trust_cpu=on."
    HostNoSpace "HOST_NO_SPACE" Machine Failed
        "There is no room to store the config"
        "Give the machine more memory, or free space where out is written."
    HostIo "HOST_IO" Machine Failed
        "A local file operation failed"
        "Check the path, its permissions and that its file system is writable."
    Internal "INTERNAL" Machine Failed
        "ignfetch itself failed"
        "Reboot to try again, and file a bug with this report."
    StageFailed "STAGE_FAILED" Stage Failed
        "A provisioning stage failed"
        "Mend what the error names and provision again. The machine's journal has the rest."
    StageStalled "STAGE_STALLED" Stage Waiting
        "A provisioning stage is not finishing"
        "If a download is failing, mend its server. Otherwise look for a missing disk or device in the journal."
    JoinBlocked "JOIN_BLOCKED" Stage Waiting
        "A unit that must come before the kubelet hangs or has failed"
        "Mend what holds up the unit; its journal has the rest. If it has failed, reboot afterwards."
    JoinLocalhost "JOIN_LOCALHOST" Stage Waiting
        "The machine's name is localhost, which is no name for a node"
        "Give it a host name by DHCP, a reverse DNS record or /etc/hostname, then reboot."
    JoinKubeletRestarts "JOIN_KUBELET_RESTARTS" Stage Waiting
        "The kubelet keeps restarting"
        "Mend what the error names. A KubeletConfig or MachineConfig of the pool is the usual cause."
    JoinKubeletError "JOIN_KUBELET_ERROR" Stage Waiting
        "The kubelet does not register its node"
        "Mend what the error names. The journal of kubelet.service has the rest."
    JoinCsrPending "JOIN_CSR_PENDING" Stage Waiting
        "The kubelet's request for a client certificate is waiting"
        "Find it with 'oc get csr', and approve it with 'oc adm certificate approve NAME'."
    BootstrapNoImage "BOOTSTRAP_NO_IMAGE" Stage Waiting
        "The bootstrap machine has not pulled its image"
        "Check the registry or mirror, the proxy and the pull secret in install-config.yaml."
    BootstrapRestarts "BOOTSTRAP_RESTARTS" Stage Waiting
        "bootkube.service keeps restarting"
        "Mend what the error names. 'openshift-install gather bootstrap' collects the rest."
    BootstrapStalled "BOOTSTRAP_STALLED" Stage Waiting
        "bootkube.service runs, but does not get on"
        "It may be waiting for the masters, so check that they have booted and joined. 'openshift-install gather bootstrap' collects the rest."
    NodeNotReady "NODE_NOT_READY" Stage Waiting
        "The node is registered, but does not become Ready"
        "Mend what the error names. 'oc describe node NAME' and the journal of kubelet.service have the rest."
    BodyRepaired "BODY_REPAIRED" Content Running
        "The file's encoding was repaired"
        "Save it as plain UTF-8 without a byte-order mark: stock Ignition would refuse it."
    SpecFieldIgnored "SPEC_FIELD_IGNORED" Content Running
        "A setting is ignored because the config's spec lacks it"
        "Raise the config's ignition.version, or remove the field."
    SpecFieldUnknown "SPEC_FIELD_UNKNOWN" Content Running
        "A key in the ignition section is not known, and is ignored"
        "Correct its spelling. Nothing under it was used or fetched."
    ConfigEmpty "CONFIG_EMPTY" Content Running
        "The config has no bytes, so nothing will be applied"
        "Unless that is meant, check the copy or the template that made it."
    ConfigCertsExpired "CONFIG_CERTS_EXPIRED" Content Running
        "The installer's certificates in this config have expired"
        "They last 24 hours. Generate all the Ignition configs again in a new directory, unless the clock shown is wrong."
    SpecInnerSkew "SPEC_INNER_SKEW" Content Running
        "The embedded MachineConfig has a newer spec than the reply"
        "This old boot image may fail to read it at first boot. Update the boot image."
    FirstbootConflict "FIRSTBOOT_CONFLICT" Other Running
        "The config starts two first-boot mechanisms at once"
        "They may race and leave the machine half updated. Update the boot image or the cluster."
    ArgsInvalid "ARGS_INVALID" Other Running
        "A setting was not understood"
        "Correct the kernel argument or the line in /etc/ignfetch.conf."
    ConfigAbsent "CONFIG_ABSENT" Content Running
        "The machine was given no config, so it boots with none"
        "Give it one: a URL in ignition.config.url=, the installer's --ignition-url or --dest-ignition, or the platform's user data."
    IgnitionSkipped "IGNITION_SKIPPED" Other Running
        "This live boot has a config, but Ignition will not run"
        "Add the kernel arguments ignition.firstboot and ignition.platform.id=metal."
    UnitLog "UNIT_LOG" Stage Running
        "These are the last lines of a unit that has failed"
        "See the failure that follows."
    NetRescued "NET_RESCUED" Address Running
        "The kernel has no address, so ignfetch sent this itself"
        "The image's own network is not up yet. If that lasts, check the link and the DHCP server of the NIC that it uses."
    Delegated "DELEGATED" Other Running
        "Stock Ignition does this fetch"
        "Nothing to do. If it meets a fault, that is reported too."
}
