//! The form of a table of hints.

/// Makes `best`, which gives the hint of the first rule that fits, and a test of their wording.
macro_rules! rules {
    ($it:ident: $($codes:pat $(if $condition:expr)? => $hint:tt)*) => {
        pub(super) fn best($it: &Failure) -> Option<&'static str> {
            Some(match $it.code {
                $($codes $(if $condition)? => $hint,)*
                _ => return None,
            })
        }

        #[test]
        fn every_hint_is_a_sentence_or_three_in_ascii() {
            for hint in [$($hint),*] {
                assert!(hint.is_ascii() && hint.len() <= 200, "{hint}");
            }
        }
    };
}

pub(super) use rules;
