//! The routes behind the web app's editors.
