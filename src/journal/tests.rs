use std::sync::Arc;

use serde_json::json;

use super::{Recorder, Step, Totals};
use crate::{
    object::{GroupKind, Metadata, ObjectKey},
    rewrite::WireEntry,
};

/// A recorder that holds one step, and the object as that step's write leaves it.
async fn recorded() -> (Recorder, Arc<Step>, Metadata) {
    let owned_by = |manager| {
        let entry = json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:a": {}}});
        vec![WireEntry::read(&entry.to_string())]
    };
    let recorder = Recorder::new(None, "m", Totals::default());
    let step = Arc::new(Step {
        id: recorder.new_id(),
        kind: GroupKind { group: String::new(), kind: "ConfigMap".into() },
        key: ObjectKey::new("shop", "web"),
        uid: "u".into(),
        resource_version: "1".into(),
        before: owned_by("old"),
        after: owned_by("app"),
    });
    recorder.record(std::slice::from_ref(&step)).await.unwrap();
    let written = Metadata {
        uid: "u".into(),
        resource_version: "2".into(),
        managed_fields: owned_by("app"),
        ..Default::default()
    };
    (recorder, step, written)
}

#[tokio::test]
async fn a_write_whose_event_comes_before_its_answer_counts_once_and_is_not_made_again() {
    let (recorder, step, written) = recorded().await;
    recorder.attempt(&step).unwrap();

    assert!(recorder.observe(&written));
    recorder.confirm(&step);

    assert_eq!((recorder.confirmed(), recorder.unsaved_marks()), (1, 1));
    assert!(recorder.attempt(&step).is_none());
}

#[tokio::test]
async fn after_a_refusal_another_writers_change_is_not_taken_for_ours() {
    let (recorder, step, written) = recorded().await;
    recorder.attempt(&step).unwrap().refused();
    assert!(!recorder.observe(&written));
}

#[tokio::test]
async fn a_refusal_does_not_clear_the_doubt_about_an_earlier_try() {
    let (recorder, step, written) = recorded().await;
    recorder.attempt(&step).unwrap();
    recorder.attempt(&step).unwrap().refused();
    assert!(recorder.observe(&written));
}
