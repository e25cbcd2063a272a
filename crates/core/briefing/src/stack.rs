//! The stacks that a file's name gives away.

/// The names of each language as a stack, and the extensions of its source files.
const LANGUAGES: [(&[&str], &[&str]); 10] = [
    (&["rust"], &["rs"]),
    (&["python"], &["py", "pyi"]),
    (&["go", "golang"], &["go"]),
    (&["ruby"], &["rb"]),
    (&["php"], &["php"]),
    (&["swift"], &["swift"]),
    (&["csharp", "c#"], &["cs"]),
    (&["java", "kotlin"], &["java", "kt", "kts"]),
    (&["c", "cpp", "c++"], &["c", "h", "cc", "cpp", "hpp"]),
    (&["javascript", "typescript", "node"], &["js", "jsx", "mjs", "cjs", "ts", "tsx"]),
];

/// Whether the file is surely in none of these stacks. In any doubt, it is not.
pub(crate) fn is_outside(stacks: &[String], path: &str) -> bool {
    let extension = path.rsplit_once('.').unwrap_or_default().1;
    let of_file = LANGUAGES.iter().position(|(_, extensions)| extensions.contains(&extension));
    let is_another = |stack: &String| {
        let of_stack = LANGUAGES.iter().position(|(names, _)| names.contains(&stack.as_str()));
        of_stack.zip(of_file).is_some_and(|(one, other)| one != other)
    };
    !stacks.is_empty() && stacks.iter().all(is_another)
}
