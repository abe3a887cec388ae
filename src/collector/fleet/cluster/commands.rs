//! Commands that the operator can copy. Others choose the names in them, so a name that a shell would
//! act on is left out.

use super::member::Member;

fn is_plain(name: &str) -> bool {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte);
    !name.is_empty() && !name.starts_with('-') && name.bytes().all(is_safe)
}

pub fn plain_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.filter(|name| is_plain(name)).collect()
}

/// Approves the CSRs of known machines, and only shows the others.
pub fn command_for_requests(names: &[&str], are_known: bool) -> String {
    let verb = if are_known {
        "adm certificate approve"
    } else {
        "describe csr"
    };
    format!("oc {verb} {}", names.join(" "))
}

impl Member {
    /// Saves its console log under its own name, by which `decode` knows whose it is.
    pub fn console_command(&self) -> Option<String> {
        let (cloud, path) = self
            .machine
            .as_ref()?
            .provider_id
            .as_ref()?
            .split_once(':')?;
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let words = match (cloud, &parts[..]) {
            ("aws", [zone @ .., instance]) => {
                let of_zone = zone
                    .first()
                    .map(|zone| zone.trim_end_matches(char::is_alphabetic));
                let region = self.placement.region.as_deref().or(of_zone);
                let region = region.filter(|region| is_plain(region));
                let region = region.map_or(String::new(), |region| format!(" --region {region}"));
                format!("aws ec2 get-console-output --latest{region} --instance-id {instance}")
            }
            ("gce", [project, zone, name]) => format!(
                "gcloud compute instances get-serial-port-output {name} --project {project} --zone {zone}"
            ),
            ("azure", [_, subscription, _, group, .., name]) => format!(
                "az vm boot-diagnostics get-boot-log --subscription {subscription} --resource-group {group} --name {name}"
            ),
            ("openstack", [.., id]) => format!("openstack console log show {id}"),
            _ => return None,
        };
        let is_safe = parts.iter().all(|part| is_plain(part)) && is_plain(self.id());
        is_safe.then(|| format!("{words} >{}.log", self.id()))
    }

    /// The same for its journal, once it has its config and so its SSH key.
    pub fn journal_command(&self) -> Option<String> {
        let address = self.addresses().next().filter(|_| is_plain(self.id()))?;
        Some(format!(
            "ssh core@{address} sudo journalctl -b >{}.log",
            self.id()
        ))
    }
}
