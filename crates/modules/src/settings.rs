//! Reading the `[modules.NAME]` tables of standard modules.

use std::sync::Arc;

use promptscript_core::{Fault, Json, Module, nearest};
use serde::de::DeserializeOwned;
use serde_json::Map;
use url::Url;

/// All the tables, and which of them have been read.
pub struct Tables<'a> {
    tables: &'a Map<String, Json>,
    read: Vec<&'static str>,
}

impl<'a> Tables<'a> {
    pub fn new(tables: &'a Map<String, Json>) -> Self {
        Self { tables, read: Vec::new() }
    }

    /// Reads one module's table, which may be absent.
    pub fn read<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&mut Table) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.read.push(name);
        Table::read(format!("[modules.{name}]"), self.tables.get(name).unwrap_or(&Json::Null), read)
    }

    /// Refuses the tables that nothing has read.
    pub fn finish(self, modules: &[Arc<dyn Module>]) -> Result<(), Fault> {
        for (name, table) in self.tables.iter().filter(|(name, _)| !self.read.contains(&name.as_str())) {
            let known: Vec<_> = modules.iter().map(|module| module.manifest().name.clone()).collect();
            if !known.iter().any(|known| known == name.as_str()) {
                let own = "a module of your own needs a `command`, a `url` or `mcp`";
                let hint =
                    nearest(name, known).map_or(own.into(), |close| format!("did you mean `{close}`? If not, {own}"));
                let message = format!("[modules.{name}] holds settings, but no standard module is called `{name}`");
                return Err(Fault::new("unknown-module", message).hint(hint));
            }
            Table::read(format!("[modules.{name}]"), table, |_| Ok(()))?;
        }
        Ok(())
    }
}

/// A table whose known keys are those that its reader asks for.
pub struct Table<'a> {
    name: String,
    values: &'a Json,
    known: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// Reads a table, then refuses any key that was not asked for.
    pub fn read<T>(
        name: String,
        values: &'a Json,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if !values.is_object() && !values.is_null() {
            return Err(Fault::new("invalid-setting", format!("{name} must be a table")));
        }
        let mut table = Self { name, values, known: Vec::new() };
        let result = read(&mut table)?;
        let mut keys = values.as_object().into_iter().flat_map(Map::keys);
        let Some(unknown) = keys.find(|key| !table.known.contains(&key.as_str())) else { return Ok(result) };
        let hint = match nearest(unknown, &table.known) {
            Some(close) => format!("did you mean `{close}`?"),
            None if table.known.is_empty() => "it has none; to replace it, give a `command`, a `url` or `mcp`".into(),
            None => format!("its settings are {}", table.known.join(", ")),
        };
        Err(Fault::new("unknown-setting", format!("{} has no setting `{unknown}`", table.name)).hint(hint))
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, Fault> {
        self.known.push(key);
        self.values.get(key).map(T::deserialize).transpose().map_err(|error| self.invalid(key, error))
    }

    /// An `http` or `https` address.
    pub fn url(&mut self, key: &'static str) -> Result<Option<Url>, Fault> {
        let Some(text) = self.get::<String>(key)? else { return Ok(None) };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some)
            .ok_or_else(|| self.invalid(key, "it must be a whole address that starts with http:// or https://"))
    }

    pub fn invalid(&self, key: &str, why: impl std::fmt::Display) -> Fault {
        Fault::new("invalid-setting", format!("`{key}` in {} is not valid: {why}", self.name))
    }
}
