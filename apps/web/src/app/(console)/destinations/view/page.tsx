import type { ReactNode } from "react";
import { EndpointPage } from "../../../../endpoints/pages.tsx";

export const metadata = { title: "Destination" };

export default function Page(): ReactNode {
  return <EndpointPage as="destination" />;
}
