//! Installs from the real root on, with seeded pauses and noise, and a fault at any step or none.

use fastrand::Rng;
use ignfetch::failure::Code;
use ignfetch::monitor::Stage;
use ignfetch::unit::{BOOTKUBE, KUBELET, UPDATE_DAEMON as DAEMON};

use crate::systemd::{Machine, OPTIONS};

const PULL: &str = "machine-config-daemon-pull.service";
const OVS: &str = "ovs-configuration.service";
const RELEASE: &str = "release-image.service";
const SITES: &str = "unlock-disk.service";
const NODE: &str = "node=\"worker-0.demo.test\"";
const NOT_READY: &str = "\"Container runtime network not ready\" networkReady=\"NetworkReady=false reason:NetworkPluginNotReady message:no CNI configuration file\"";
const ANONYMOUS: &str = "\"Unable to register node with API server\" err=\"nodes is forbidden: User \\\"system:anonymous\\\" cannot create resource\"";

/// How a pull fails, and words that the hint must have.
const PULL_ERRORS: [(&str, &str); 9] = [
    (
        "reading manifest 4 in registry.demo.test/os: unauthorized: authentication required",
        "pull secret",
    ),
    (
        "reading manifest 4 in registry.demo.test/os: manifest unknown",
        "lacks this image",
    ),
    (
        "pinging container registry registry.demo.test: x509: certificate signed by unknown authority",
        "additionalTrustBundle",
    ),
    (
        "pinging container registry registry.demo.test: x509: certificate has expired or is not yet valid: current time A is before B",
        "clock",
    ),
    (
        "pinging container registry registry.demo.test: proxyconnect tcp: dial tcp 192.0.2.3:3128: connect: connection refused",
        "proxy",
    ),
    (
        "pinging container registry registry.demo.test: dial tcp: lookup registry.demo.test on 192.0.2.1:53: no such host",
        "does not resolve",
    ),
    (
        "pinging container registry registry.demo.test: dial tcp 192.0.2.9:443: i/o timeout",
        "mirror rule",
    ),
    (
        "writing blob: write /var/tmp/1: no space left on device",
        "disk is full",
    ),
    (
        "(Mirrors also failed: [mirror.demo.test/os: x509: certificate signed by unknown authority]): registry.demo.test/os: i/o timeout",
        "mirror's certificate",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    OperatorPull,
    OsPull,
    OldDaemon,
    NotFinalised,
    Bridge,
    KubeletConfig,
    NoApi,
    NoApprover,
    NoNetworkPlugin,
    ReleasePull,
    NoOc,
    NoMasters,
}

impl Fault {
    pub const OF_A_NODE: [Self; 9] = [
        Self::OperatorPull,
        Self::OsPull,
        Self::OldDaemon,
        Self::NotFinalised,
        Self::Bridge,
        Self::KubeletConfig,
        Self::NoApi,
        Self::NoApprover,
        Self::NoNetworkPlugin,
    ];
    pub const OF_A_BOOTSTRAP: [Self; 3] = [Self::ReleasePull, Self::NoOc, Self::NoMasters];
}

pub struct Install {
    pub machine: Machine,
    pub fault: Option<Fault>,
    /// The code that the fault must get, and words of its hint.
    pub expected: Option<(Code, &'static str)>,
    random: Rng,
}

impl Install {
    /// One in four is healthy.
    pub fn play(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let is_bootstrap = random.u8(..4) == 0;
        let faults: &[_] = if is_bootstrap {
            &Fault::OF_A_BOOTSTRAP
        } else {
            &Fault::OF_A_NODE
        };
        let fault = random
            .choice(faults)
            .copied()
            .filter(|_| random.u8(..4) > 0);
        let mut install = Self {
            machine: Machine::new(Stage::Firstboot, OPTIONS),
            fault,
            expected: None,
            random,
        };
        install
            .machine
            .start(SITES)
            .log(SITES, "Failed to open /dev/sdb with passphrase CANARY")
            .fail(SITES);
        let played = match is_bootstrap {
            true => install.bootstrap(),
            false => install.update().and_then(|()| install.join()),
        };
        install.expected = played.err();
        install
    }

    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn pause(&mut self, most: u64) -> &mut Machine {
        self.machine.wait(self.random.u64(1..=most))
    }

    /// `wording` makes a try's lines of its error.
    fn pull(
        &mut self,
        unit: &str,
        fault: Fault,
        code: Code,
        wording: fn(&str) -> String,
    ) -> Ending {
        self.machine.start(unit);
        for _ in 0..self.random.u8(..3) {
            self.machine
                .log(
                    unit,
                    &wording("dial tcp: lookup registry.demo.test on [::1]:53: refused"),
                )
                .wait(5);
        }
        if self.has(fault) {
            let (error, advice) = self.random.choice(PULL_ERRORS).unwrap();
            self.machine
                .repeat(unit, &wording(error), self.random.u64(5..130), 900);
            return Err((code, advice));
        }
        for layer in 0..self.random.u8(1..60) {
            self.pause(60)
                .log(unit, &format!("Fetching layer sha256:{layer:012x} (40 MB)"));
        }
        self.machine
            .log(unit, "Writing manifest to image destination");
        Ok(())
    }

    fn update(&mut self) -> Ending {
        self.machine.signs.is_update_pending = true;
        self.machine
            .queue(PULL, &[])
            .queue(DAEMON, &[PULL])
            .queue(KUBELET, &[DAEMON]);
        self.pause(60);
        self.pull(PULL, Fault::OperatorPull, Code::StageStalled, of_podman)?;
        self.machine.finish(PULL);
        if self.has(Fault::OldDaemon) {
            let error = "error: parsing Ignition config failed: unknown version. Supported spec versions: 2.2, 3.0, 3.1";
            self.machine
                .start(DAEMON)
                .log(DAEMON, error)
                .fail(DAEMON)
                .give_up(KUBELET)
                .wait(60);
            return Err((Code::StageFailed, "boot image is too old"));
        }
        self.pull(DAEMON, Fault::OsPull, Code::StageStalled, of_daemon)?;
        let signs = &mut self.machine.signs;
        (signs.is_update_pending, signs.is_update_applied) = (false, true);
        if self.random.bool() {
            self.machine.finish(DAEMON);
        }
        self.pause(20)
            .reboot()
            .queue(KUBELET, &[OVS])
            .skip(PULL)
            .skip(DAEMON);
        if self.has(Fault::NotFinalised) {
            let (unit, error) = (
                "ostree-boot-complete.service",
                "error: ostree-finalize-staged.service failed on previous boot: No space left on device",
            );
            self.machine
                .start(unit)
                .log(unit, error)
                .fail(unit)
                .up(KUBELET)
                .wait(60);
            return Err((Code::StageFailed, "old OS"));
        }
        Ok(())
    }

    fn join(&mut self) -> Ending {
        self.machine
            .start(OVS)
            .log(OVS, "+ echo 'Error: only a trace'");
        self.pause(100);
        if self.has(Fault::Bridge) {
            let lines = "Error: failed to modify connection.slave-type\n+ handle_exit\nError: unknown connection\nERROR: configure-ovs exited with error: 2";
            self.machine
                .log(OVS, lines)
                .fail(OVS)
                .give_up(KUBELET)
                .wait(60);
            return Err((Code::JoinBlocked, "reboot"));
        }
        self.machine.finish(OVS).up(KUBELET);
        let registering = klog('I', &format!("\"Attempting to register node\" {NODE}"));
        let refused = |error: &str| {
            format!(
                "{}\n{registering}\n{}",
                klog('E', NOT_READY),
                klog('E', error)
            )
        };
        match self.fault {
            Some(Fault::KubeletConfig) => {
                for _ in 0..self.random.u8(5..90) {
                    self.machine
                        .log(
                            KUBELET,
                            &klog(
                                'E',
                                "\"command failed\" err=\"invalid configuration: maxPods\"",
                            ),
                        )
                        .crash(KUBELET);
                }
                return Err((Code::JoinKubeletRestarts, "KubeletConfig"));
            }
            Some(Fault::NoApi) => {
                let error = "\"Unable to register node with API server\" err=\"dial tcp 192.0.2.5:6443: connect: connection refused\"";
                self.machine.repeat(KUBELET, &refused(error), 7, 700);
                return Err((Code::JoinKubeletError, "balancer"));
            }
            Some(Fault::NoApprover) => {
                self.machine.repeat(KUBELET, &refused(ANONYMOUS), 7, 700);
                return Err((Code::JoinCsrPending, "oc get csr"));
            }
            _ => self
                .machine
                .repeat(KUBELET, &refused(ANONYMOUS), 7, self.random.u64(..25)),
        };
        self.machine.signs.has_certificate = true;
        self.machine.log(
            KUBELET,
            &format!(
                "{registering}\n{}",
                klog('I', &format!("\"Successfully registered node\" {NODE}"))
            ),
        );
        if self.has(Fault::NoNetworkPlugin) {
            self.machine.repeat(
                KUBELET,
                &klog('E', NOT_READY),
                5,
                self.random.u64(700..2500),
            );
            return Err((Code::NodeNotReady, "network plugin"));
        }
        self.machine
            .repeat(KUBELET, &klog('E', NOT_READY), 5, self.random.u64(..500));
        self.machine
            .log(
                KUBELET,
                &klog(
                    'I',
                    &format!("\"Recording event message for node\" {NODE} event=\"NodeReady\""),
                ),
            )
            .wait(2);
        Ok(())
    }

    fn bootstrap(&mut self) -> Ending {
        self.machine.signs.is_bootstrap = true;
        self.machine
            .queue(BOOTKUBE, &[RELEASE])
            .queue(KUBELET, &[RELEASE]);
        self.pull(
            RELEASE,
            Fault::ReleasePull,
            Code::BootstrapNoImage,
            of_podman,
        )?;
        self.machine
            .finish(RELEASE)
            .up(KUBELET)
            .up(BOOTKUBE)
            .log(KUBELET, &klog('E', NOT_READY));
        if self.has(Fault::NoOc) {
            for _ in 0..self.random.u8(5..90) {
                self.machine
                    .log(
                        BOOTKUBE,
                        "/usr/local/bin/bootkube.sh: line 80: oc: command not found",
                    )
                    .crash(BOOTKUBE);
            }
            return Err((Code::BootstrapRestarts, "boot image"));
        }
        self.machine.log(BOOTKUBE, "Error: no container with name or ID \"etcd\" found: no such container\nRendering manifests...");
        self.pause(200).log(
            BOOTKUBE,
            "\tPod Status:openshift-kube-apiserver/kube-apiserver\tDoesNotExist",
        );
        if self.has(Fault::NoMasters) {
            self.machine.wait(1200).log(
                BOOTKUBE,
                "Error: error while checking pod status: timed out waiting for the condition",
            );
            self.machine.crash(BOOTKUBE).wait(60);
            return Err((Code::BootstrapRestarts, "masters"));
        }
        self.pause(1100).log(
            BOOTKUBE,
            "All self-hosted control plane components successfully started",
        );
        self.pause(600)
            .log(BOOTKUBE, "bootkube.service complete")
            .signs
            .is_bootkube_done = true;
        self.machine.wait(2);
        Ok(())
    }
}

/// The error is what [`Install::expected`] holds.
type Ending = Result<(), (Code, &'static str)>;

pub fn klog(level: char, message: &str) -> String {
    format!("{level}0303 10:00:00.000000    2300 a.go:1] {message}")
}

fn of_podman(error: &str) -> String {
    format!(
        "Trying to pull registry.demo.test/os:4...\nError: initializing source docker://registry.demo.test/os:4: {error}"
    )
}

fn of_daemon(error: &str) -> String {
    [
        klog(
            'E',
            "Merged secret file does not exist; defaulting to cluster pull secret",
        ),
        klog('I', "Running: rpm-ostree rebase"),
        klog(
            'W',
            &format!("Failed to update OS (will retry): error running rpm-ostree rebase: {error}"),
        ),
    ]
    .join("\n")
}
