//! The manual against the product.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::harness::*;

const README: &str = include_str!("../../README.md");

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let home = tempfile::tempdir().unwrap();
    let demo = run(isolated(repository().join("hack/demo.sh"), home.path()).arg(BINARY), "").ok();
    let (outputs, migration) = (blocks(README, "console"), blocks(README, "yaml")[0]);
    assert!(outputs.len() >= 5);
    assert_mentions(&demo, &[&outputs[..], &[migration]].concat());

    let table = demo.split("$ kubectl get mfm\n").nth(1).unwrap().lines().take(2).map(|line| {
        let mut columns: Vec<_> = line.split_whitespace().collect();
        // The age.
        columns.remove(columns.len() - 2);
        columns.join(" ")
    });
    let expected = [
        "NAME MODE READY REASON SCANNED MIGRATED PENDING WAITING HELD FAILED SETTLED",
        "shop Migrate True Migrated 1 1 0 0 0 0 True",
    ];
    assert_eq!(table.collect::<Vec<_>>(), expected);
}

#[test]
fn every_recipe_is_a_valid_spec() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("dump.json"), json!({"kind": "List", "items": []}).to_string()).unwrap();
    fs::write(home.path().join("next.json"), config_map("web", &[]).to_string()).unwrap();
    let recipes = blocks(include_str!("../../docs/recipes.md"), "yaml");
    assert!(!recipes.is_empty());
    for recipe in recipes {
        let spec = with(json!({"targets": [{"kind": "ConfigMap"}]}), serde_saphyr::from_str(recipe).unwrap());
        let manifests = ["--manifests", "next.json"].into_iter().filter(|_| spec["manifests"].is_array());
        run(
            isolated(BINARY, home.path()).args(["plan", "-f", "-", "--objects", "dump.json"]).args(manifests),
            manifest("m", &spec).to_string(),
        )
        .ok();
    }
}

#[test]
fn every_link_leads_somewhere() {
    for page in files_under(&repository().join("docs")).into_iter().chain([repository().join("README.md")]) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_heading = || {
                let slug = |line: &str| {
                    line.trim_start_matches(['#', ' ']).to_lowercase().replace([',', '`', '\''], "").replace(' ', "-")
                };
                fs::read_to_string(&target).unwrap().lines().any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{link} in {page:?}");
        }
    }
}

/// The modules that a file names, in `use crate::...` or in a path of its own.
fn imports(source: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let word = |text: &str| text.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>();
    for rest in source.split("crate::").skip(1) {
        let Some(tree) = rest.split(';').next().filter(|tree| tree.starts_with('{')) else {
            found.insert(word(rest));
            continue;
        };
        let mut depth = -1;
        let outermost = |c: &char| {
            depth += i32::from(*c == '{') - i32::from(*c == '}');
            depth == 0 && !"{} \n".contains(*c)
        };
        let items: String = tree.chars().filter(outermost).collect();
        found.extend(
            items
                .split(',')
                .filter_map(|item| item.split("::").next())
                .filter(|name| !name.is_empty())
                .map(String::from),
        );
    }
    found
}

#[test]
fn the_layering_test_sees_every_way_to_name_a_module() {
    let source = "use crate::a::B;\nuse crate::{c::{d, E}, f};\nfn g() { crate::h::i(crate::j::K { l: 1 }, m) }";
    assert_eq!(Vec::from_iter(imports(source)), ["a", "c", "f", "h", "j"]);
}

#[test]
fn imports_point_down_the_table_of_modules_and_the_pure_ones_know_no_client() {
    let table =
        include_str!("../../docs/architecture.md").split("## Modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let modules: Vec<_> = rows.map(|(name, rest)| (name, rest.starts_with("yes"))).collect();
    let src = repository().join("src");
    for file in files_under(&src) {
        let module = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main", "fuzzing"].contains(&module) {
            continue;
        }
        let row = modules
            .iter()
            .position(|(name, _)| *name == module)
            .unwrap_or_else(|| panic!("{module} is not in the table"));
        let (source, is_pure) = (fs::read_to_string(&file).unwrap(), modules[row].1);
        for import in imports(&source) {
            assert!(
                modules[row..].iter().any(|(name, pure)| *name == import && (*pure || !is_pure)),
                "{file:?} imports {import}"
            );
        }
        assert!(
            !is_pure
                || !["tokio", "kube::Client", "kube::api", "kube::runtime"].iter().any(|word| source.contains(word)),
            "{file:?}"
        );
    }
}

#[test]
fn the_reference_names_every_field_and_choice_of_the_resource() {
    fn check(schema: &Value, reference: &str) {
        let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let fields = schema["properties"].as_object().into_iter().flatten();
        for name in fields.clone().map(|(name, _)| name.as_str()).chain(choices) {
            assert!(reference.contains(&format!("{name}`")), "{name} is not in docs/resource.md");
        }
        let inner =
            fields.filter(|(name, _)| !name.ends_with("Selector") && *name != "conditions").map(|(_, field)| field);
        inner.chain(schema.get("items")).for_each(|inner| check(inner, reference));
    }
    let crd: Value = serde_saphyr::from_str(include_str!("../../config/crd/managedfieldsmigrations.yaml")).unwrap();
    check(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], include_str!("../../docs/resource.md"));
}

#[test]
fn the_reference_names_every_flag_and_no_other() {
    let flags_in = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        let is_kubectls = |word: &&str| ["--show-managed-fields", "--server-side"].contains(word);
        words
            .filter(|word| word.starts_with("--") && !word.ends_with('-') && !is_kubectls(word))
            .map(String::from)
            .collect()
    };
    let home = tempfile::tempdir().unwrap();
    let help = ["audit", "fix", "status", "restore", "plan", "migrate", "revert", "run", "help"]
        .map(|verb| run(isolated(BINARY, home.path()).arg(verb).args((verb != "help").then_some("--help")), "").ok());
    assert_eq!(flags_in(include_str!("../../docs/commands.md")), flags_in(&help.join("\n")));
}

#[test]
fn every_chart_value_has_a_comment_and_every_alert_a_cure() {
    let values: Vec<_> = include_str!("../../charts/ssa-migrator/values.yaml").lines().map(str::trim).collect();
    for pair in values.windows(2).filter(|pair| pair[1].starts_with(char::is_alphabetic)) {
        assert!(pair[0].starts_with('#'), "{} has no comment", pair[1]);
    }
    for alert in include_str!("../../charts/ssa-migrator/files/alerts.yaml")
        .lines()
        .filter_map(|line| line.split_once("- alert: "))
    {
        assert_mentions(include_str!("../../docs/operations.md"), &[alert.1]);
    }
}
