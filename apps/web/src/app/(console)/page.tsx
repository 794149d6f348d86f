export { Home as default } from "../../connections/home.tsx";
