use std::sync::Arc;

use serde_json::json;

use super::{Intent, IntentId, Recorder, Totals};
use crate::{
    object::{GroupKind, Metadata, ObjectKey, Uid},
    ssa::WireEntry,
};

fn owned_by(manager: &str) -> Vec<WireEntry> {
    let entry = json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:a": {}}});
    vec![WireEntry::read(&entry.to_string())]
}

/// From `old` to `app`. Its resourceVersion is its id.
pub fn intent(id: u64, uid: &str) -> Intent {
    Intent {
        id: IntentId(id),
        kind: GroupKind { group: String::new(), kind: "ConfigMap".into() },
        key: ObjectKey::new("shop", "web"),
        uid: uid.into(),
        resource_version: id.to_string(),
        before: owned_by("old"),
        after: owned_by("app"),
        forecast: None,
        same_second: false,
        is_hold: false,
        is_backed_up: true,
    }
}

/// A recorder that holds one intent, and the object as that intent's write leaves it.
async fn recorded() -> (Recorder, Arc<Intent>, Metadata) {
    let recorder = Recorder::new(None, "m", Totals::default());
    let intent = Arc::new(Intent { id: recorder.new_id(), ..intent(1, "u") });
    recorder.record(std::slice::from_ref(&intent)).await.unwrap();
    let written = Metadata {
        uid: "u".into(),
        resource_version: "2".into(),
        managed_fields: owned_by("app"),
        ..Default::default()
    };
    (recorder, intent, written)
}

#[tokio::test]
async fn a_write_whose_event_comes_before_its_answer_counts_once_and_is_not_made_again() {
    let (recorder, intent, written) = recorded().await;
    let attempt = recorder.attempt(&intent).unwrap();

    assert!(recorder.observe(&written));
    attempt.written();

    assert_eq!((recorder.confirmed(), recorder.unsaved_markers()), (1, 1));
    assert!(recorder.attempt(&intent).is_none());
}

#[tokio::test]
async fn after_a_refusal_another_writers_change_is_not_taken_for_ours() {
    let (recorder, intent, written) = recorded().await;
    recorder.attempt(&intent).unwrap().refused();
    assert!(!recorder.observe(&written));
}

#[tokio::test]
async fn after_a_refusal_the_outcome_of_an_earlier_try_stays_unknown() {
    let (recorder, intent, written) = recorded().await;
    recorder.attempt(&intent).unwrap();
    recorder.attempt(&intent).unwrap().refused();
    assert!(recorder.observe(&written));
}

#[tokio::test]
async fn an_object_whose_writes_keep_failing_keeps_few_intents_in_memory() {
    for (is_refused, expected) in [(true, 1), (false, 5)] {
        let recorder = Recorder::new(None, "m", Totals::default());
        let mut recorded = Vec::new();
        for round in 0..100 {
            let next =
                Intent { id: recorder.new_id(), before: owned_by(&format!("old-{round}")), ..intent(round, "u") };
            recorded.push(Arc::new(next));
            recorder.record(&recorded[recorded.len() - 1..]).await.unwrap();
            let attempt = recorder.attempt(recorded.last().unwrap()).unwrap();
            if is_refused {
                attempt.refused();
            }
        }
        assert_eq!(recorded.iter().filter(|intent| Arc::strong_count(intent) > 1).count(), expected);
    }
}

#[tokio::test]
async fn a_claim_lasts_until_its_write_is_known_to_be_made_or_not() {
    let (recorder, intent, _) = recorded().await;
    let [u, other] = ["u", "other"].map(Uid::of);
    assert!(recorder.claim(u, 1) && recorder.claim(u, 1) && !recorder.claim(other, 1));

    recorder.attempt(&intent).unwrap().refused();
    recorder.release_unless_unknown(u);
    assert_eq!(recorder.room(1), 1);

    assert!(recorder.claim(u, 1));
    let attempt = recorder.attempt(&intent).unwrap();
    recorder.release_unless_unknown(u);
    assert_eq!(recorder.room(1), 0);

    attempt.written();
    assert!(recorder.claim(u, 1) && !recorder.claim(other, 1) && recorder.claim(other, 2));
}
