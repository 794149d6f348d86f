import type { ReactNode } from "react";
import { EndpointsPage } from "../../../endpoints/pages.tsx";

export default function Page(): ReactNode {
  return <EndpointsPage as="destination" />;
}
