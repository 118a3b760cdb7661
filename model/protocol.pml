/*
 * The lease and copy protocol of src/lease and the two residency folders. `npm run model` checks it with spin.
 *
 * THREADS threads run any number of operations, in any order, on any ranges of one vector of CELLS cells, which has
 * a mirror on the host and one on a GPU. Copies and kernels run at any time after they are queued. Any thread may
 * die between any two steps. A step is one native call, or one access to the control block together with what no other
 * thread can observe. To keep larger searches small, GPUS=0 leaves the GPU out, BIASES=0 the biased records,
 * and LEASES bounds the operations that take the header lock.
 *
 * Checked:
 *   overlap       no two conflicting leases are in use at once
 *   secondCopy    nothing is copied to where it is valid or on its way
 *   staleRead     callbacks and kernels see the last write
 *   tornRead      and never half of one: what a dead writer leaves is refused as poisoned
 *   deadlock      no thread waits for ever once the others have stopped or died
 *
 * Left out:
 *   - Time: announcements, queues, tickets, wake-ups and timeouts. A waiter goes on when its obstacle is gone, so this says
 *     nothing about starvation or livelock.
 *   - Nested leases, and leases on several vectors. A thread has one record, whose key and range change together,
 *     and one bias. The index of records is left out too, since it gives what a scan would.
 *   - The async forms. They give their lease up to wait, which looks like a prefetch and then a new operation.
 *   - Dispose, resize, eviction, making mirrors, failed work, lost devices, a second GPU, other libraries' streams.
 *   - Weak memory: the control block is sequentially consistent, though the code reads some words without Atomics.
 *   - Wrapping epochs, reused tokens, and threads that share a bit of the interested mask.
 *   - Streams and events. All queued work on a cell conflicts, so it is one queue, with at most one kernel in it.
 *
 * Each WITHOUT_ macro removes one protection, and must give a counterexample.
 */

#ifndef THREADS
#define THREADS 2
#endif
#ifndef CELLS
#define CELLS 1 /* or 2 */
#endif
#ifndef GPUS
#define GPUS 1 /* or 0 */
#endif

#ifndef BIASES
#define BIASES 1 /* or 0 */
#endif

#define HOST 0
#define GPU 1
#define FREE 0
#define BIT(n) (1 << (n))
#define TOKEN (me + 1)

/* Always 0. They put the name of the property into spin's report. */
hidden byte overlap, secondCopy, staleRead, tornRead;
hidden byte i, cell; /* for loops within one step */

/* ---- The control block. A range is a mask of cells. */

byte headerLock, copyLock[2];
byte interested;
byte recordRange[THREADS]; /* 0 while the record is empty */
byte biasRange[THREADS];   /* of the thread's biased record, or 0 */
byte recordWrites, recordDirty; /* masks of threads */
byte ended;                /* threads whose token is 0 */

/* Epochs are only compared for equality, so it is enough to know whose remembered epoch is the present one. */
byte claimIsCurrent;
byte cachedRange[THREADS];   /* 0 if no read is cached, or its epoch is over */

/* ---- The addon's extents. `valid` counts work that is still queued. */

mtype = { UPLOAD, DOWNLOAD, KERNEL };
byte valid[2] = BIT(CELLS) - 1;
byte poisoned;
#ifdef LEASES
byte leasesLeft = LEASES;
#endif
chan queued[CELLS] = [4] of { mtype };

/* ---- The truth, which the protocol cannot see. */

#define LATEST 0
#define INPUT 1 /* the latest when the queued kernel was launched */
#define OLD 2
#define TORN 3
#define MEMORY(device, c) memory[(device) * CELLS + (c)]
byte memory[2 * CELLS];
byte superseded; /* cells overwritten on the host since their queued kernel was launched */
byte inUse;      /* threads that believe that they hold a lease */

/* ---- A thread's operation. */

mtype = { READ, WRITE, OVERWRITE, PREFETCH, LAUNCH };
#define CLASHES(t) ((recordRange[t] & range) && (writes || (recordWrites & BIT(t))))
#define STALE (operation == OVERWRITE -> 0 : range & ~valid[device])
#define REFUSED (operation != OVERWRITE && (range & poisoned))
#define IN_QUEUE(work) \
  (((range & 1) && queued[0] ?? [work]) || ((range & 2) && queued[CELLS - 1] ?? [work]))

#ifdef WITHOUT_UPLOAD_WAIT
#define HOST_BUSY IN_QUEUE(DOWNLOAD)
#else
#ifdef WITHOUT_DOWNLOAD_WAIT
#define HOST_BUSY (writes && IN_QUEUE(UPLOAD))
#else
#define HOST_BUSY (IN_QUEUE(DOWNLOAD) || (writes && IN_QUEUE(UPLOAD)))
#endif
#endif

#define EACH_CELL(mask, action) \
  d_step { for (cell : 0 .. CELLS - 1) { if :: (mask) & BIT(cell) -> action :: else fi }; skip }; skip

inline expect(value, wanted) {
  assert(value != TORN || tornRead);
  assert(value == wanted || staleRead)
}

inline forget() {
  writes = false; operation = 0; range = 0; device = 0; other = 0; seen = 0; plan = 0;
  claimIsCurrent = claimIsCurrent & ~BIT(me)
}

/*
 * Every step may be the thread's last. Dying while it waits is the same as dying just before, so a waiter has no such
 * way out of a deadlock. A step blocks until its first statement can run.
 */
#define STEP(action) atomic { action; if :: true :: forget(); goto cleanup fi }

/* locks.ts. A dead holder stays dead, so finding that out and freeing its lock are as good as one step. */
#ifdef WITHOUT_TAKE_OVER
#define ABANDONED(word) false
#else
#define ABANDONED(word) (word != FREE && (ended & BIT(word - 1)))
#endif

inline lock(word) {
  do
  :: STEP(word == FREE -> word = TOKEN); break
  :: STEP(ABANDONED(word) -> word = FREE)
  od
}

inline publish() {
  recordRange[me] = range;
  recordWrites = recordWrites | (writes -> BIT(me) : 0)
}

inline beginUse() {
  for (i : 0 .. THREADS - 1) { assert(!((inUse & BIT(i)) && CLASHES(i)) || overlap) };
  inUse = inUse | BIT(me)
}

inline dropRecord() {
  recordRange[me] = 0;
  recordWrites = recordWrites & ~BIT(me);
  recordDirty = recordDirty & ~BIT(me);
  inUse = inUse & ~BIT(me)
}

/* revokeBias in conflicts.ts. One atomic operation clears the bias and tells whether the record is granted. */
#ifdef WITHOUT_REVOKING
#define REVOKE(t) skip
#else
#define REVOKE(t) biasRange[t] = (biasRange[t] & range -> 0 : biasRange[t])
#endif

/* The start of LeaseRequest.#decide. Only the holder of the header lock looks at `interested`. */
inline beginDeciding() {
#ifndef WITHOUT_EPOCH_BUMP
  if
  :: writes -> claimIsCurrent = 0; for (i : 0 .. THREADS - 1) { cachedRange[i] = 0 }
  :: else
  fi;
#endif
  claimIsCurrent = claimIsCurrent | (writes -> 0 : BIT(me));
#ifndef WITHOUT_INTEREST
  interested = interested | BIT(me);
#endif
#ifndef WITHOUT_REVOKING_OWN
  REVOKE(me);
#endif
  seen = BIT(me);
  other = (me == 0 -> 1 : 0)
}

/* findObstacle, one thread at a time. */
#define OBSTRUCTED (other < THREADS && (interested & BIT(other)) && CLASHES(other))
inline passOver() {
  if :: interested & BIT(other) -> REVOKE(other) :: else fi;
  seen = seen | (writes && (recordRange[other] || biasRange[other]) -> interested & BIT(other) : 0);
  other = other + (other + 1 == me -> 2 : 1)
}

inline grant() {
  interested = (writes -> seen : interested);
  seen = 0;
  other = 0;
#if BIASES
  biasRange[me] = (writes -> range : biasRange[me]);
#endif
  publish();
  beginUse()
}

/* LeaseRequest.tryGrant, until the lease is granted. */
inline acquire() {
  do
  ::
#ifndef WITHOUT_HEADER_LOCK
    lock(headerLock);
#endif
    STEP(beginDeciding());
    do
    :: STEP(other < THREADS && !OBSTRUCTED -> passOver())
    :: STEP(other == THREADS -> grant()); goto granted
    :: STEP(OBSTRUCTED -> seen = 0; claimIsCurrent = claimIsCurrent & ~BIT(me)); break
    od;
    STEP(headerLock = FREE);
    STEP(!CLASHES(other) -> other = 0)
  od;
granted:
  STEP(headerLock = FREE)
}

inline queueCopies() {
  assert(!(plan & valid[device]) || secondCopy);
  EACH_CELL(plan, queued[cell] ! (device == GPU -> UPLOAD : DOWNLOAD));
  valid[device] = valid[device] | plan;
  plan = 0
}

/* refresh.ts, after its first plan has found something stale. */
inline refresh() {
#ifndef WITHOUT_COPY_LOCK
  lock(copyLock[device]);
#endif
#ifndef WITHOUT_RECHECK
  STEP(plan = STALE);
#endif
  STEP(queueCopies());
  STEP(copyLock[device] = FREE)
}

/* Work::commit, for a write. */
inline invalidate() {
  valid[device] = valid[device] | range;
#ifndef WITHOUT_INVALIDATION
  valid[1 - device] = valid[1 - device] & ~range;
#endif
  poisoned = poisoned & ~range
}

/* openedArray in callbacks.ts. */
inline leavePass() {
  cachedRange[me] = (claimIsCurrent & BIT(me) -> range : cachedRange[me]);
  claimIsCurrent = claimIsCurrent & ~BIT(me)
}

inline readOnHost() {
  EACH_CELL(range, expect(MEMORY(HOST, cell), LATEST))
}

inline beginWriting() {
  EACH_CELL((operation == WRITE -> range : 0), expect(MEMORY(HOST, cell), LATEST));
  EACH_CELL(range, MEMORY(HOST, cell) = TORN);
  operation = WRITE
}

inline finishWriting() {
  EACH_CELL(range,
    MEMORY(HOST, cell) = LATEST;
    MEMORY(GPU, cell) = (MEMORY(GPU, cell) == LATEST -> OLD : MEMORY(GPU, cell));
    superseded = superseded | (queued[cell] ?? [KERNEL] -> BIT(cell) : 0))
}

inline launch() {
  invalidate();
  EACH_CELL(range,
    MEMORY(HOST, cell) = (MEMORY(HOST, cell) == LATEST -> INPUT : MEMORY(HOST, cell));
    MEMORY(GPU, cell) = (MEMORY(GPU, cell) == LATEST -> INPUT : MEMORY(GPU, cell));
    queued[cell] ! KERNEL)
}

/* The loop of operation.ts around whenFresh and the native call, and then the callback. */
#define READY (!REFUSED && !STALE)
#define MARK_DIRTY recordDirty = recordDirty | BIT(me)
inline perform() {
  do
  :: REFUSED || (operation == PREFETCH && READY) -> break
  :: STEP(!REFUSED && STALE -> plan = STALE); refresh()
  :: STEP(operation == LAUNCH && READY && !IN_QUEUE(KERNEL) -> launch()); break
  :: STEP(operation == READ && READY && !HOST_BUSY -> leavePass()); STEP(readOnHost()); break
  /* UserLease.open. Under a write lease, nobody else can undo what the guard has found. */
#ifdef WITHOUT_MARKING_FIRST
  :: STEP(writes && device == HOST && READY && !HOST_BUSY -> invalidate());
     STEP(MARK_DIRTY);
#else
  :: STEP(writes && device == HOST && READY && !HOST_BUSY -> MARK_DIRTY);
     STEP(invalidate());
#endif
     STEP(beginWriting());
     STEP(finishWriting());
     break
  od
}

/* tryFastRead in fast-paths.ts. It takes no lock, and does not look at the extents. */
inline readAgain() {
  STEP(cachedRange[me] -> range = cachedRange[me]);
  STEP(publish());
#ifdef WITHOUT_EPOCH_CHECK
  STEP(beginUse());
  STEP(readOnHost())
#else
  if
  :: STEP(cachedRange[me] -> beginUse()); STEP(readOnHost())
  :: !cachedRange[me]
  fi
#endif
}

active [THREADS] proctype thread() {
  byte me = _pid;
  bool writes;
  mtype operation;
  byte range, device, other, seen, plan;

  do
  :: if
     :: readAgain()
     :: if
        /* CachedLease.tryLease, on a biased record: no lock, and no new epoch. */
        :: STEP(biasRange[me] -> range = biasRange[me]; if :: writes = false :: writes = true fi; publish(); beginUse())
        :: atomic {
#ifdef LEASES
          leasesLeft > 0 -> leasesLeft--;
#endif
          if :: writes = false :: writes = true fi;
          if :: range = 1 :: CELLS == 2 -> range = 2 :: CELLS == 2 -> range = 3 fi
        };
        acquire()
        fi;
        /* Chosen only now, since the lease does not depend on it. */
        atomic {
          if
          :: !writes -> operation = READ
          :: writes -> operation = WRITE
          :: writes -> operation = OVERWRITE
          :: GPUS && !writes -> operation = PREFETCH
          :: GPUS && !writes -> operation = PREFETCH; device = GPU
          :: GPUS && writes -> operation = LAUNCH; device = GPU
          fi
        };
        perform()
     fi;
     atomic { dropRecord(); forget() }
  :: goto cleanup
  od;

  /* ~Membership, which runs however the thread ends. It leaves the thread's locks as they are. */
cleanup:
  atomic {
    cachedRange[me] = 0;
    biasRange[me] = 0;
    range = (recordDirty & BIT(me) -> recordRange[me] : 0);
#ifdef WITHOUT_POISONING_FIRST
    dropRecord()
  };
  atomic {
#endif
#ifndef WITHOUT_POISONING
    poisoned = poisoned | range;
#endif
    range = 0
  };
#ifndef WITHOUT_CLEARING
  d_step { dropRecord() };
#endif
  ended = ended | BIT(me)
}

active [CELLS] proctype gpu() {
  byte c = _pid - THREADS;
end:
  do
  :: d_step { queued[c] ? UPLOAD -> MEMORY(GPU, c) = MEMORY(HOST, c) }
  :: d_step { queued[c] ? DOWNLOAD -> MEMORY(HOST, c) = MEMORY(GPU, c) }
  :: d_step {
       queued[c] ? KERNEL ->
       expect(MEMORY(GPU, c), INPUT);
       MEMORY(GPU, c) = (superseded & BIT(c) -> OLD : LATEST);
       MEMORY(HOST, c) = (MEMORY(HOST, c) == INPUT -> OLD : MEMORY(HOST, c));
       superseded = superseded & ~BIT(c)
     }
  od
}
