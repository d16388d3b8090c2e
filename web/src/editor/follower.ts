/** How long to wait before asking a server that did not answer again. */
const RETRY_MS = 2000;

export interface Follower {
  ask: () => void;
  stop: () => void;
  isStopped: boolean;
}

/** Runs `work` whenever it is asked to, one at a time. Asks that come meanwhile are one, and a failure is tried again. */
export function follower(work: () => Promise<void>): Follower {
  let [isBusy, isWanted] = [false, false];
  const self: Follower = {
    isStopped: false,
    stop: () => {
      self.isStopped = true;
    },
    ask: async () => {
      isWanted = true;
      if (isBusy) return;
      isBusy = true;
      while (isWanted && !self.isStopped) {
        isWanted = false;
        await work().catch(() => setTimeout(self.ask, RETRY_MS));
      }
      isBusy = false;
    },
  };
  return self;
}
