import type { ReactNode } from "react";
import { EndpointPage } from "../../../../endpoints/pages.tsx";

export default function Page(): ReactNode {
  return <EndpointPage as="source" />;
}
