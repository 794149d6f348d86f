import { writeFile } from "node:fs/promises";
import { build } from "esbuild";
import root from "../../../package.json" with { type: "json" };

/** Bundled CommonJS packages still require Node's own modules. */
const REQUIRE = `import { createRequire as createBundleRequire } from "node:module";
const require = createBundleRequire(import.meta.url);`;

/** Importing `z` keeps all of Zod, and every start would read its messages in dozens of languages. */
const ZOD_IN_ENGLISH = {
  name: "zod-in-english",
  setup(plugin) {
    const contents = 'export { default as en } from "./en.js";';
    plugin.onLoad({ filter: /\/zod\/v4\/locales\/index\.js$/ }, () => ({ contents }));
  },
};

/** One character past Latin-1, even in a comment, makes Node keep the whole source at two bytes a character. */
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Writes the entry points and the chunks that they share, and gives the modules in each file. */
export async function bundle(entryPoints, outdir) {
  const { outputFiles, metafile } = await build({
    entryPoints,
    outdir,
    absWorkingDir: process.cwd(),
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
    plugins: [ZOD_IN_ENGLISH],
    banner: { js: REQUIRE },
    // Names stay and lines are short, so a stack trace can be read without source maps, which would slow every start.
    minifyWhitespace: true,
    lineLimit: 200,
    metafile: true,
    write: false,
    logLevel: "warning",
  });
  for (const { path, text } of outputFiles) await writeFile(path, text.replace(/[\u0080-\uffff]/g, escaped));
  const modulesOf = ({ inputs }) => Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
  return Object.fromEntries(Object.entries(metafile.outputs).map(([file, output]) => [file, modulesOf(output)]));
}
