//! The settings that only a container engine has.

use rightsize_backends::EngineOption;

use super::guest_path;
use super::validate::{check_host_name, check_size};
use crate::{Error, Result};

/// The method that sets it, as a refusal names it.
pub(crate) fn setter_of(option: &EngineOption) -> &'static str {
    match option {
        EngineOption::Label(..) => "`with_label`",
        EngineOption::Hostname(_) => "`with_hostname`",
        EngineOption::Host(..) => "`with_hosts_entry`",
        EngineOption::Ulimit(..) => "`with_ulimit`",
        EngineOption::ShmSize(_) => "`with_shm_size_mb`",
        EngineOption::Volume(..) => "`with_volume`",
        EngineOption::Privileged => "`with_privileged`",
        EngineOption::AddCapability(_) => "`with_cap_add`",
        EngineOption::DropCapability(_) => "`with_cap_drop`",
        EngineOption::Security(_) => "`with_security_opt`",
        EngineOption::ReadOnlyRoot => "`with_read_only_root`",
        EngineOption::HostUserNamespace => "`with_host_user_namespace`",
        EngineOption::HostCgroupNamespace(_) => "`with_host_cgroup_namespace`",
        EngineOption::OpenStdin => "`with_open_stdin`",
        EngineOption::HostGateway(_) => "`with_host_gateway`",
        EngineOption::Init => "`with_init`",
        EngineOption::Sysctl(..) => "`with_sysctl`",
        _ => "an engine's options",
    }
}

/// The engine knows its capabilities, limits and security options, and names one that it does not.
pub(super) fn check(option: &EngineOption) -> Result<()> {
    match option {
        EngineOption::Hostname(name)
        | EngineOption::Host(name, _)
        | EngineOption::HostGateway(name) => check_host_name(name),
        EngineOption::ShmSize(megabytes) => check_size(*megabytes),
        EngineOption::Volume(_, path) => guest_path(path).map(drop),
        EngineOption::Label(key, _) if key.is_empty() || key.starts_with("dev.rightsize.") => {
            let problem = format!("`{key}` cannot be the key of a label");
            Err(Error::invalid(problem, "give one that does not start with `dev.rightsize.`"))
        }
        // As unsigned, -1 is above every limit.
        EngineOption::Ulimit(name, soft, hard) if soft.cast_unsigned() > hard.cast_unsigned() => {
            let problem = format!("the soft limit of `{name}` is above its hard one");
            Err(Error::invalid(problem, "give the soft limit first"))
        }
        _ => Ok(()),
    }
}
