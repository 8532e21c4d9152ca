//! The analyzer as a tantivy tokenizer, so that every target indexes the same words.

/// Defines `StandardTokenizer` in a crate that depends on tantivy.
///
/// It is a macro so that this crate does not, and each user can have a tantivy of their own.
#[macro_export]
macro_rules! tantivy_tokenizer {
    () => {
        use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

        /// Keeps its tokens between values, so that their strings are allocated once.
        #[derive(Clone, Default)]
        pub struct StandardTokenizer(Vec<Token>);

        pub struct Tokens<'a> {
            tokens: &'a mut [Token],
            taken: usize,
        }

        impl Tokenizer for StandardTokenizer {
            type TokenStream<'a> = Tokens<'a>;

            fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens<'a> {
                let mut count = 0;
                $crate::analyzer::analyze(text, |word| {
                    if count == self.0.len() {
                        self.0.push(Token { position: count, ..Token::default() });
                    }
                    word.clone_into(&mut self.0[count].text);
                    count += 1;
                });
                Tokens { tokens: &mut self.0[..count], taken: 0 }
            }
        }

        impl TokenStream for Tokens<'_> {
            fn advance(&mut self) -> bool {
                self.taken += 1;
                self.taken <= self.tokens.len()
            }

            fn token(&self) -> &Token {
                &self.tokens[self.taken - 1]
            }

            fn token_mut(&mut self) -> &mut Token {
                &mut self.tokens[self.taken - 1]
            }
        }
    };
}
