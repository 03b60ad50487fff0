//! Which fields the server usually fills in. A creator owns those too, but they are not in anyone's way.
//!
//! Only a dry run can tell for sure. This is the guess for where there is none, and it never decides a migration.

use std::{collections::HashSet, sync::LazyLock};

use serde_json::Value;

use crate::ssa::{Element, KindModel, LAST_APPLIED, Origin, Path};

/// Of the built-in kinds, whose schemas don't say.
const USUALLY_DEFAULTED: &str = "allocateLoadBalancerNodePorts backoffLimit completionMode completions \
    concurrencyPolicy creationTimestamp defaultMode dnsPolicy enableServiceLinks externalTrafficPolicy \
    failedJobsHistoryLimit failureThreshold imagePullPolicy internalTrafficPolicy manualSelector maxSurge \
    maxUnavailable parallelism partition periodSeconds podManagementPolicy podReplacementPolicy \
    progressDeadlineSeconds protocol resources restartPolicy revisionHistoryLimit rollingUpdate schedulerName scheme \
    securityContext serviceAccount sessionAffinity strategy successThreshold successfulJobsHistoryLimit suspend \
    targetPort terminationGracePeriodSeconds terminationMessagePath terminationMessagePolicy timeoutSeconds type \
    updateStrategy volumeMode whenDeleted whenScaled";

/// The maps in which users choose the keys, as far as that can be told with no schema.
const MAPS: [&str; 6] = ["annotations", "binaryData", "data", "labels", "limits", "requests"];

pub fn is_map(path: &Path) -> bool {
    last_name(path).is_some_and(|name| MAPS.contains(&name))
}

/// kubectl's last-applied annotation counts too, since it is as harmless.
pub fn looks_defaulted(kind: &KindModel, path: &Path) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| USUALLY_DEFAULTED.split(' ').collect());
    let by_name = || {
        let is_listed = last_name(path).is_some_and(|name| NAMES.contains(name));
        let is_probes_path = (last_name(&path.parent()), last_name(path)) == (Some("httpGet"), Some("path"));
        is_probes_path || (is_listed && !is_map(&path.parent()))
    };
    LAST_APPLIED.starts_with(path)
        || match kind.origin {
            Origin::Crd => kind.current_schema().is_some_and(|schema| schema.has_default(path)),
            _ => by_name(),
        }
}

/// Whether the server puts this value of `object` back if it is removed, for common fields that their name does not tell.
pub fn comes_back(kind: &KindModel, path: &Path, object: &Value) -> bool {
    match (kind.group.as_str(), kind.kind.as_str()) {
        ("apps", _) => *path == Path::of_fields(&["spec", "replicas"]) && object["spec"]["replicas"] == 1,
        ("", "Service") => {
            let spec = &object["spec"];
            let gets_node_ports = spec["type"] == "NodePort"
                || (spec["type"] == "LoadBalancer" && spec["allocateLoadBalancerNodePorts"] != false);
            let is_allocated = |name| match name {
                "clusterIP" | "clusterIPs" | "ipFamilies" | "ipFamilyPolicy" => true,
                "nodePort" => gets_node_ports,
                _ => false,
            };
            let is_in_a_map =
                path.starts_with(&Path::of_fields(&["metadata"])) || last_name(&path.parent()) == Some("selector");
            last_name(path).is_some_and(is_allocated) && !is_in_a_map
        }
        _ => false,
    }
}

fn last_name(path: &Path) -> Option<&str> {
    if let Element::Field(name) = path.elements().last()? { Some(name) } else { None }
}
