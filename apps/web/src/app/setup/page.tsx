import type { ReactNode } from "react";
import { SetPassword } from "../../shell/set-password.tsx";

export const metadata = { title: "Choose a password" };

export default function Page(): ReactNode {
  return <SetPassword />;
}
