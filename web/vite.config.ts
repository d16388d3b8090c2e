import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: {
    outDir: "../crates/server/assets",
    emptyOutDir: true,
    assetsDir: "",
    // The server's content security policy allows no font from a data URL.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
  },
  experimental: {
    // The page is served at the root and its files under `assets/`. Relative addresses survive a proxy's prefix.
    renderBuiltUrl: (file, { hostType }) => (hostType === "html" ? `./assets/${file}` : { relative: true }),
  },
});
