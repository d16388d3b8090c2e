import { Store } from "../store";

/** Whether the Task Manager is open beside the screen, as `opentaskmanager` asks. */
export const taskPanel = new Store(false);
