//! Takes shared memory off the short path through a PTX kernel.
//!
//! An entry copies its tree and its grid's size to shared memory, for the functions that it calls.
//! A kernel that only streams memory lives for one load, and the copy shows in its bandwidth. So the
//! entry itself is made to read its parameters, and to make the copy only before a call.

/// The type and the place of each copy, in the order of an entry's last parameters.
const COPIES: [(&str, &str); 4] = [
    ("u64", "[aqlrt_tree]"),
    ("u32", "[aqlrt_grid]"),
    ("u32", "[aqlrt_grid+4]"),
    ("u32", "[aqlrt_grid+8]"),
];

/// How LLVM opens the block that holds a call and its arguments.
const CALL_BLOCK: &str = "{ // callseq";

/// `ptx`, with that done to each entry whose form is the expected one. The others stay correct.
pub(crate) fn read_in_place(ptx: &str) -> String {
    let item = |text: &str| {
        let entry = text.rfind(".entry ").and_then(|start| {
            let (before, entry) = text.split_at(start);
            Some(before.to_owned() + &rewrite(entry)?)
        });
        entry.unwrap_or_else(|| text.to_owned())
    };
    ptx.split_inclusive("\n}\n").map(item).collect()
}

fn rewrite(entry: &str) -> Option<String> {
    let (head, rest) = entry.split_once(')')?;
    // A forward declaration is followed by some other function's body.
    if !rest.trim_start().starts_with('{') {
        return None;
    }
    // Inline assembly can close a block in the first column, where the entry then seems to end.
    if entry.matches('{').count() != entry.matches('}').count() {
        return None;
    }
    let names = head
        .split(',')
        .filter_map(|it| it.split_whitespace().last());
    let names = Vec::from_iter(names);
    let copies = Vec::from_iter(COPIES.into_iter().zip(*names.last_chunk::<4>()?));
    let copying = String::from_iter(copies.iter().map(|((kind, place), name)| {
        format!(
            "\t{{ .reg .{kind} own; ld.param.{kind} own, [{name}]; st.shared.{kind} {place}, own; }}\n"
        )
    }));

    let (mut text, mut is_in_call, mut stores) = (String::new(), false, 0);
    for line in entry.split_inclusive('\n') {
        let code = line.trim_start();
        match copies.iter().find(|((_, place), _)| code.contains(place)) {
            Some(_) if code.starts_with("st.shared") => stores += 1,
            Some(((_, place), name)) if code.starts_with("ld.shared") => {
                let line = line.replace("ld.shared", "ld.param");
                text += &line.replace(place, &format!("[{name}]"));
            }
            Some(_) => return None,
            None => {
                if code.starts_with(CALL_BLOCK) {
                    text += &copying;
                    is_in_call = true;
                }
                let is_call = |word: &str| word == "call" || word.starts_with("call.");
                if code.split_whitespace().any(is_call) && !std::mem::take(&mut is_in_call) {
                    return None;
                }
                text += line;
            }
        }
    }
    (stores == COPIES.len()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(call: &str) -> String {
        let stores = COPIES.map(|(kind, place)| format!("st.shared.{kind} {place}, %r1;\n"));
        let load = "ld.shared.u32 %r2, [aqlrt_grid+4];\n";
        let head = ".entry k(\n.param .u8 a,\n.param .u64 t,\n.param .u32 x,\n.param .u32 y,\n.param .u32 z\n)\n";
        format!(
            "{head};\n.func f()\n{{\n{load}}}\n{head}{{\n{}{load}{call}ret;\n}}\n",
            stores.concat()
        )
    }

    #[test]
    fn an_entry_reads_its_parameters_and_copies_them_for_a_callee() {
        let ptx = read_in_place(&module("\t{ // callseq 0, 0\ncall.uni f, ();\n\t}\n"));
        let order = [
            "ld.shared.u32 %r2, [aqlrt_grid+4];",
            "ld.param.u32 %r2, [y];",
            "ld.param.u64 own, [t]; st.shared.u64 [aqlrt_tree], own;",
            "ld.param.u32 own, [z]; st.shared.u32 [aqlrt_grid+8], own;",
            CALL_BLOCK,
        ];
        let places = order.map(|part| ptx.find(part).expect(part));
        assert!(places.is_sorted(), "{ptx}");
        assert_eq!(ptx.matches("st.shared").count(), 4);
        assert!(!read_in_place(&module("")).contains("st.shared"));
    }

    #[test]
    fn an_entry_of_another_form_is_left_alone() {
        for rest in ["@%p1 call f, ();\n", "\t{\n.reg .pred p;\n}\n"] {
            let ptx = module(rest);
            assert_eq!(read_in_place(&ptx), ptx);
        }
    }
}
