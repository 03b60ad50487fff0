//! Flattens a `List`, or one of the API's own lists such as a `DeploymentList`, into its objects.

/// What a document says that it is.
#[derive(Clone, Default)]
pub struct TypeMeta {
    pub api_version: Option<String>,
    pub kind: Option<String>,
}

pub enum Contents<D> {
    List(Vec<D>),
    Object(D),
}

pub trait MaybeList: Sized {
    fn type_meta(&self) -> TypeMeta;
    fn contents(self) -> Contents<Self>;
}

/// Each object with its type. The items of the API's own lists leave that to the list.
pub fn flatten<D: MaybeList>(documents: Vec<D>) -> Vec<(TypeMeta, D)> {
    let mut objects = Vec::new();
    add_all(documents, &TypeMeta::default(), &mut objects);
    objects
}

fn add_all<D: MaybeList>(documents: Vec<D>, of_items: &TypeMeta, objects: &mut Vec<(TypeMeta, D)>) {
    for document in documents {
        let own = document.type_meta();
        let api_version = own.api_version.or_else(|| of_items.api_version.clone());
        let kind = own.kind.or_else(|| of_items.kind.clone());
        match document.contents() {
            Contents::Object(object) => objects.push((TypeMeta { api_version, kind }, object)),
            Contents::List(items) => {
                let kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
                // A plain `List` says nothing of its items.
                let of_items = TypeMeta { api_version: kind.and(api_version), kind: kind.map(String::from) };
                add_all(items, &of_items, objects);
            }
        }
    }
}
