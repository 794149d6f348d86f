import type { ReactNode } from "react";
import { EndpointPage } from "../../../../endpoints/pages.tsx";

export const metadata = { title: "Source" };

export default function Page(): ReactNode {
  return <EndpointPage as="source" />;
}
