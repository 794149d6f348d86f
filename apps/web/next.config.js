/** @type {import("next").NextConfig} */
export default {
  output: "export",
  // `npm run typecheck` does that, which keeps the first start quick.
  typescript: { ignoreBuildErrors: true },
  agentRules: false,
};
