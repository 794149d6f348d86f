// Writes dist/: the command, its pages, the JSON Schema of rowtide.yaml, and the library that `import "rowtide"` gives.
import { execFileSync } from "node:child_process";
import { chmod, cp, mkdir, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import root from "../../package.json" with { type: "json" };

const dist = "../../dist";
const library = "../../packages/library/src";

/** Bundled CommonJS packages still require Node's own modules. */
const REQUIRE = `import { createRequire as createBundleRequire } from "node:module";
const require = createBundleRequire(import.meta.url);`;

/** One character past Latin-1, even in a comment, makes Node keep the whole source at two bytes a character. */
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

async function bundle(entryPoints, outdir, firstLine = "") {
  const { outputFiles } = await build({
    entryPoints,
    outdir,
    bundle: true,
    // What is behind an `import()`, such as Kafka's client, is read on first use.
    splitting: true,
    platform: "node",
    format: "esm",
    target: "node20.19",
    // The root's dependencies are those with native code or a WebAssembly file. All else is in the bundle, but for ssh2's native parts,
    // which it does without.
    external: [...Object.keys(root.dependencies), "cpu-features", "*.node"],
    // The default entry looks for a .wasm file beside itself.
    alias: { "@platformatic/wasm-utils": "@platformatic/wasm-utils/bundled" },
    banner: { js: firstLine + REQUIRE },
    write: false,
    logLevel: "warning",
  });
  await mkdir(outdir, { recursive: true });
  for (const { path, text } of outputFiles) await writeFile(path, text.replace(/[\u0080-\uffff]/g, escaped));
}

await rm(dist, { recursive: true, force: true });
await bundle({ rowtide: "src/main.ts" }, dist, "#!/usr/bin/env node\n");
await chmod(`${dist}/rowtide.js`, 0o755);
await writeFile(`${dist}/rowtide.schema.json`, execFileSync(process.execPath, [`${dist}/rowtide.js`, "schema"]));
await cp("../web/out", `${dist}/web`, { recursive: true });
await bundle({ index: `${library}/index.ts` }, `${dist}/library`);
await cp(`${library}/api.ts`, `${dist}/library/index.d.ts`);
