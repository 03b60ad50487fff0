//! Which fields the server usually fills in. A creator owns those too, but they are not in anyone's way.
//!
//! Only a dry run can tell for sure. This is the guess for where there is none, and it never decides a migration.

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
    let by_name = || {
        let is_listed = last_name(path).is_some_and(|name| USUALLY_DEFAULTED.split(' ').any(|listed| listed == name));
        let is_probes_path = (last_name(&path.parent()), last_name(path)) == (Some("httpGet"), Some("path"));
        is_probes_path || (is_listed && !is_map(&path.parent()))
    };
    LAST_APPLIED.starts_with(path)
        || match kind.origin {
            Origin::Crd => kind.current_schema().is_some_and(|schema| schema.has_default(path)),
            _ => by_name(),
        }
}

fn last_name(path: &Path) -> Option<&str> {
    if let Element::Field(name) = path.elements().last()? { Some(name) } else { None }
}
