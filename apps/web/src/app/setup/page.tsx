export { SetPassword as default } from "../../shell/set-password.tsx";
