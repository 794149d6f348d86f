import { chmod, cp, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import root from "../../package.json" with { type: "json" };

const dist = "../../dist";

await rm(dist, { recursive: true, force: true });
await build({
  entryPoints: { rowtide: "src/main.ts" },
  outdir: dist,
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  // The root's dependencies are those with native code. All else is in the bundle.
  external: Object.keys(root.dependencies),
  // Bundled CommonJS packages still require Node's own modules.
  banner: {
    js: `#!/usr/bin/env node
import { createRequire as createBundleRequire } from "node:module";
const require = createBundleRequire(import.meta.url);`,
  },
  logLevel: "warning",
});
// One character past Latin-1, even in a comment, makes Node keep the whole source at two bytes a character.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const bundle = await readFile(`${dist}/rowtide.js`, "utf8");
await writeFile(`${dist}/rowtide.js`, bundle.replace(/[\u0080-\uffff]/g, escaped));
await chmod(`${dist}/rowtide.js`, 0o755);
await cp("../web/out", `${dist}/web`, { recursive: true });
