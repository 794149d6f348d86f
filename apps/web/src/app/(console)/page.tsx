import type { ReactNode } from "react";
import { Home } from "../../connections/home.tsx";

export const metadata = { title: "Connections" };

export default function Page(): ReactNode {
  return <Home />;
}
