//! What the fuzzer calls; see `hack/fuzz.sh`. Each panics only if it finds a fault.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::{api::Pattern, ssa::FieldSet, store::Record};

pub fn fields(data: &[u8]) {
    let Some(set) = str::from_utf8(data).ok().and_then(|json| FieldSet::parse(json).ok()) else { return };
    assert_eq!(FieldSet::parse(&serde_json::to_string(&set).unwrap()).unwrap(), set);
    assert!(set.paths().iter().all(|path| !path.to_string().contains(crate::common::text::is_unsafe)));
}

pub fn path(data: &[u8]) {
    if let Ok(Err(error)) = str::from_utf8(data).map(str::parse::<Pattern>) {
        assert!(!error.to_string().is_empty());
    }
}

pub fn journal(data: &[u8]) {
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    packer.write_all(data).unwrap();
    for record in [data, &packer.finish().unwrap()].into_iter().filter_map(|packed| Record::decode(packed).ok()) {
        for rewrite in record.intents.iter().filter_map(|intent| record.unpack(intent).rewrite().ok()) {
            rewrite.took_effect(&rewrite.after);
            rewrite.undo(&rewrite.before, |_| true);
        }
    }
}
