//! What a fetch that has succeeded has to tell, once Ignition has written its cache.

use std::time::Duration;

use ignfetch::cmdline::Cmdline;
use ignfetch::config::Spec;
use ignfetch::failure::{Code, Evidence};
use ignfetch::progress::{Observer, Target};
use ignfetch::report::Retries;
use ignfetch::stock::{self, Omission};
use ignfetch::url::Url;

use super::{Fetching, Run};
use crate::host::kernel_cmdline;
use crate::ignition::search;
use crate::session::boot::{self, Mark};

/// RHCOS reboots into FIPS mode straight after the fetch, so no later process can deliver.
const WAIT_FOR_LAST_REPORT: Duration = Duration::from_secs(15);

impl Fetching<'_, '_> {
    pub(super) async fn describe_result(&self, run: &mut Run<'_, '_>, evidence: &mut Evidence) {
        let cache = self.task.ignition.cache();
        let asked = self.release.as_stock(None).asks_for;
        let asked = asked.or(self.release.spec).unwrap_or(Spec::NEWEST);
        if let Some(omission) = run
            .describe_fetch(cache, asked.newest_stable(), evidence)
            .await
        {
            let target = &run.errors.target;
            let was_served = !target.url.is_empty() && !stock::is_platform_service(&target.url);
            self.warn_of(omission, was_served || search::find().is_ok(), target);
            omission.add_to(evidence);
        }
        if let Some(omission) = Omission::in_evidence(evidence).filter(|_| !is_installer()) {
            boot::set(Mark::Omitted(omission));
        }
        let files = self.session.host.files;
        if self.reports_over_tls() && stock::turns_fips_on(files, cache.to_str().unwrap_or("")) {
            boot::set(Mark::FipsFollows);
            evidence.append(&boot::findings_of_fetch());
        }
    }

    pub(super) fn warn_of(&self, omission: Omission, had_source: bool, target: &Target) {
        let mut warning = omission.warning(had_source);
        if warning.code() == Code::ConfigAbsent {
            if is_installer() {
                return;
            }
            warning = warning.text("platform", self.task.ignition.platform());
        }
        self.session.reporter.warning(&warning, target);
    }

    pub(super) async fn report_success(&self, evidence: &Evidence) {
        let reporter = self.session.reporter;
        reporter.succeeded(evidence);
        if boot::has(Mark::FipsFollows) {
            reporter
                .flush(WAIT_FOR_LAST_REPORT, Retries::UntilLimit)
                .await;
        }
    }

    fn reports_over_tls(&self) -> bool {
        let settings = self.task.settings;
        let proxy = settings
            .report_proxy
            .and_then(|proxy| Url::parse(proxy).ok());
        (settings.report.iter().map(|sink| sink.url).chain(proxy)).any(|url| url.is_https())
    }
}

/// An installer that kernel arguments drive needs no config.
fn is_installer() -> bool {
    (Cmdline::new(kernel_cmdline()).value("coreos.inst.install_dev")).is_some()
}
