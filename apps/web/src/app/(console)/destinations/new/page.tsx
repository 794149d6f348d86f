import type { ReactNode } from "react";
import { NewEndpointPage } from "../../../../endpoints/pages.tsx";

export default function Page(): ReactNode {
  return <NewEndpointPage as="destination" />;
}
