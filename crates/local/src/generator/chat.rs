//! Turning a conversation into tokens, by the model's own template.

use std::sync::Arc;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};
use promptscript_core::Json;
use serde::{Deserialize, Serialize};
use tokenizers::Tokenizer;

use super::turns::{Question, Role, Turn};
use crate::error::{Error, Result};
use crate::math::on_all_cores;
use crate::store::{Pack, PackWriter};

/// How a model marks the turns of a conversation.
#[derive(Serialize, Deserialize)]
pub struct Template {
    pub jinja: String,
    pub bos_token: String,
    pub eos_token: String,
    /// The tokens that end a reply.
    pub ends: Vec<u32>,
}

impl Template {
    pub fn missing() -> Error {
        Error::Lacks("chat template, so it was not trained to follow instructions".into())
    }

    /// Renders the turns with a numbered [`PLACE`] for each one's text.
    fn render(&self, turns: &[Turn]) -> Result<String, minijinja::Error> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).unwrap_or_default()
        });
        environment.add_function("raise_exception", |message: String| -> Result<(), _> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        let messages = turns.iter().enumerate();
        let messages =
            messages.map(|(n, turn)| context!(role => turn.role.name(), content => format!("{PLACE}{n}{PLACE}")));
        let variables = context! {
            messages => messages.collect::<Value>(),
            bos_token => self.bos_token.as_str(),
            eos_token => self.eos_token.as_str(),
            add_generation_prompt => true,
            enable_thinking => false,
        };
        // These tags only tell a trainer which text to learn from.
        let jinja = self.jinja.replace("% generation %", "% if true %").replace("% endgeneration %", "% endif %");
        environment.render_str(&jinja, variables)
    }
}

/// Stands round the number of a turn. The template never sees the text, so text cannot forge a turn.
const PLACE: char = '\u{e000}';

/// Checks a tokenizer and a template, and writes them for a model with `size` embeddings.
pub fn convert(mut json: Json, mut template: Template, size: usize, pack: &mut PackWriter) -> Result<()> {
    let unusable = |cause: String| Error::Unsupported(format!("its tokenizer cannot be used ({cause})"));
    if let Some(settings) = json.as_object_mut() {
        settings.extend(["truncation", "padding"].map(|key| (key.into(), Json::Null)));
    }
    let text = json.to_string();
    let tokenizer = Tokenizer::from_bytes(&text).map_err(|error| unusable(error.to_string()))?;
    let spellings = llguidance::token_bytes_from_tokenizer_json(&json).map_err(|error| unusable(error.to_string()))?;
    template.ends.extend(tokenizer.token_to_id(&template.eos_token));
    template.ends.retain(|token| (*token as usize) < spellings.len());
    if spellings.len() > size || template.ends.is_empty() {
        return Err(unusable("it does not fit the weights".into()));
    }
    let turn = |role| Turn { role, text: String::new() };
    template.render(&[turn(Role::System), turn(Role::User)]).map_err(template_error)?;

    pack.put_json("template", &template)?;
    pack.put("tokenizer", text.as_bytes())?;
    pack.put("spellings", &spellings.concat())?;
    pack.put("spellings.lengths", &spellings.iter().map(|bytes| bytes.len() as u32).collect::<Vec<_>>())
}

fn template_error(error: minijinja::Error) -> Error {
    Error::Unsupported(format!("its chat template fails ({error})"))
}

/// A model's tokens.
pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
}

impl Vocabulary {
    /// The tokens of plain text, among which there is no control token whatever it spells.
    fn encode(&self, text: &str) -> Vec<u32> {
        match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        }
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }

    /// A tokenizer that puts a space before a text cannot be used to continue one.
    fn tokenize_is_canonical(&self) -> bool {
        matches!(self.tokenizer.get_decoder(), Some(tokenizers::DecoderWrapper::ByteLevel(_)))
    }
}

pub struct Chat {
    pub vocabulary: Arc<Vocabulary>,
    template: Template,
    /// The control tokens that the template can write, and their spellings.
    controls: Vec<(u32, String)>,
}

impl Chat {
    pub fn load(pack: &Pack) -> Result<Self> {
        let template: Template = pack.json("template")?;
        let (json, all) = (pack.get::<u8>("tokenizer")?, pack.get::<u8>("spellings")?);
        let lengths = pack.get::<u32>("spellings.lengths")?;
        let trie = || {
            let mut rest = &*all;
            let spelling = |length: &u32| rest.split_off(..*length as usize).unwrap_or_default().to_vec();
            let spellings: Vec<_> = lengths.iter().map(spelling).collect();
            let info = TokRxInfo::new(spellings.len() as u32, template.ends[0]);
            TokTrie::from(&info, &spellings).with_eos_tokens(&template.ends)
        };
        let (tokenizer, trie) = on_all_cores(|| rayon::join(|| Tokenizer::from_bytes(&*json), trie));
        let mut tokenizer = tokenizer.map_err(|error| pack.damaged(error))?;
        tokenizer.set_encode_special_tokens(true);
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let controls = added.filter(|(_, token)| token.special).map(|(id, token)| (id, token.content)).collect();
        Ok(Self { vocabulary: Arc::new(Vocabulary { tokenizer, trie }), template, controls })
    }

    /// The tokens of a conversation, up to where the model's reply begins.
    pub fn encode(&self, Question { turns, opening, .. }: &Question) -> Result<Vec<u32>> {
        let frame = self.template.render(turns).map_err(template_error)? + *opening;
        let fill = |part: &str| {
            let text = |piece: &str| turns.get(piece.parse::<usize>().ok()?).map(|turn| turn.text.as_str());
            let pieces = part.split(PLACE).enumerate();
            pieces.map(|(n, piece)| text(piece).filter(|_| n % 2 == 1).unwrap_or(piece)).collect::<String>()
        };
        let (mut tokens, mut rest) = (Vec::new(), frame.as_str());
        loop {
            let found = self.controls.iter().filter_map(|(id, spelling)| Some((rest.find(spelling)?, spelling, *id)));
            let Some((at, spelling, control)) = found.min() else { break };
            tokens.extend(self.vocabulary.encode(&fill(&rest[..at])));
            tokens.push(control);
            rest = &rest[at + spelling.len().max(1)..];
        }
        tokens.extend(self.vocabulary.encode(&fill(rest)));
        Ok(tokens)
    }
}
