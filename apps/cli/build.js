import { chmod, cp, rm } from "node:fs/promises";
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
await chmod(`${dist}/rowtide.js`, 0o755);
await cp("../web/out", `${dist}/web`, { recursive: true });
