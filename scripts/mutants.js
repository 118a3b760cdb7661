// Proves that the tests and the stress harness can fail: builds a scratch copy of the library with one protection
// removed at a time, and demands that one of them notices. Arguments choose mutants by name.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withScratchCopy } from './scratch.js';
import { fail } from './shell.js';

// `tests` are tried if the harness, in its `profile`, misses the mutant.
const MUTANTS = [
  {
    name: 'copy-lock',
    file: 'src/residency/refresh.ts',
    from: 'if (blocking) lock(lockWord);\n  else if (!tryLock(lockWord)) return { lockWord };',
    to: 'void [blocking, lock, tryLock];',
    tests: ['races'],
  },
  {
    name: 'piece-in-use',
    file: 'native/operations/eviction.cc',
    from: 'if (mayYetFail || usesPieces(use))',
    to: 'if (mayYetFail)',
    tests: ['paging', 'paged-spill'],
  },
  {
    name: 'piece-lease',
    file: 'src/residency/spiller.ts',
    from: 'end > storage.byteLength ? Infinity : end, WRITE)',
    to: 'Math.min(begin, storage.byteLength), WRITE)',
    tests: ['paged-spill'],
  },
  {
    name: 'late-discard',
    file: 'native/memory/host_pager.cc',
    from: 'resident_.gapsIn(range.within',
    to: 'RangeSet().gapsIn(range.within',
    tests: ['paging'],
  },
  {
    name: 'lent-range',
    file: 'native/memory/host_block.cc',
    from: 'if (lent.overlaps(range)) range',
    to: 'if (lent.empty()) range',
    tests: ['paging'],
  },
  {
    name: 'unique-moment',
    file: 'src/ops/unique.ts',
    from: 'found = yield* find(copy, index, there);',
    to: "found = yield* find(source.kind === 'elements' ? new UVec(source.region) : copy, index, there);",
    tests: ['beside-others'],
  },
  {
    name: 'epoch-check',
    file: 'src/lease/fast-paths.ts',
    from: 'Atomics.load(words, header + EPOCH) === lastRead.epoch',
    to: 'lastRead',
    tests: ['fast-paths'],
  },
  {
    name: 'epoch-bump',
    file: 'src/lease/lease-request.ts',
    from: 'if (claim.mode !== READ) bumpEpoch(claim.storage.header);',
    to: 'void [READ, bumpEpoch];',
    tests: ['access', 'contention'],
  },
  {
    name: 'write-scan',
    file: 'src/lease/fast-paths.ts',
    from: 'findObstacle(header, key, begin, end, newcomer) !== NO_RECORD',
    to: '!findObstacle',
    tests: ['fast-paths'],
  },
  {
    name: 'revocation',
    file: 'src/lease/conflicts.ts',
    from: 'Atomics.and(words, record, ~BIASED)',
    to: 'Atomics.load(words, record)',
    tests: ['fast-paths'],
  },
  {
    name: 'record-index',
    file: 'src/lease/conflicts.ts',
    from: 'if (hasIndexed(key)) addIndexed(key, begin, end);',
    to: 'void addIndexed;',
    tests: ['many-records'],
  },
  {
    name: 'urgency',
    file: 'src/lease/conflicts.ts',
    from: '(words[record] & URGENT) !== 0',
    to: '(words[record] & URGENT) < 0',
    tests: ['waiting', 'contention'],
  },
  {
    name: 'retaken-swap',
    file: 'native/lease/retaken_leases.cc',
    from: '!keyOf(lease).compare_exchange_strong(idleKey, idleKey | toWord(lease.flags))',
    to: 'keyOf(lease).exchange(idleKey | toWord(lease.flags)) < 0',
    tests: ['repeated-launches'],
  },
  {
    name: 'retaken-flags',
    file: 'native/lease/retaken_leases.cc',
    from: 'idleKey | toWord(lease.flags)',
    to: 'idleKey',
    tests: ['repeated-launches'],
  },
  {
    name: 'retaken-epoch',
    file: 'native/lease/retaken_leases.cc',
    from: 'header.epoch != toWord(lease.epoch) || ',
    to: '',
    tests: ['repeated-launches'],
  },
  {
    name: 'retaken-summary',
    file: 'native/lease/retaken_leases.cc',
    from: 'if (header.summary != toWord(lease.summary)) return;',
    to: '',
    tests: ['repeated-launches'],
  },
  {
    name: 'retaken-notice',
    file: 'native/lease/retaken_leases.cc',
    from: 'needsNotice_ = 1',
    to: 'needsNotice_ = 0',
    tests: ['repeated-launches'],
  },
  {
    name: 'launch-vectors',
    file: 'src/kernel/fast-launch.ts',
    from: 'region?.lease?.serial !== latest.serials[at]',
    to: '!region?.lease || !latest.serials[at]',
    tests: ['repeated-launches'],
  },
  {
    name: 'launch-keep-on',
    file: 'src/run/prepared-launch.ts',
    from: '+ SUMMARY] & HAS_KEEP_ON_COPY',
    to: '+ SUMMARY] & HAS_KEEP_ON_COPY & 0',
    tests: ['repeated-launches'],
  },
  {
    name: 'launch-poison',
    file: 'native/operations/submit.cc',
    from: 'operand.vector->setPoisoned(operand.range, true);',
    to: '(void)0;',
    tests: ['repeated-launches'],
  },
  {
    name: 'stopped-poison',
    file: 'native/kernels/host_kernel.cc',
    from: 'supervisor->onStopped();',
    to: '',
    tests: ['each-cpu'],
  },
  {
    name: 'stopped-dependents',
    file: 'native/operations/submit.cc',
    from: 'event->mayBeStopped = true;',
    to: '(void)0;',
    tests: ['each-cpu'],
  },
  {
    name: 'shared-updates',
    file: 'src/kernel/each-operands.ts',
    from: "return 'written';",
    to: 'continue;',
    tests: ['each-updates'],
  },
  {
    name: 'atomic-updates',
    file: 'src/compiler/js/translate/gpu-updates.ts',
    from: '!this.#shared.has(element.array)',
    to: 'this.#shared.size >= 0',
    tests: ['each-updates'],
  },
  {
    name: 'joined-copies',
    file: 'native/kernels/each/run.cc',
    from: 'const std::lock_guard lock(joining_);',
    to: '',
    tests: ['each-updates'],
  },
  {
    name: 'barrier-after-loop',
    file: 'src/compiler/js/translate/groups.ts',
    from: 'if (before && hasTouched) this.barriers.add(node);',
    to: '',
    tests: ['each-nested'],
  },
  {
    name: 'barrier-before-loop',
    file: 'src/compiler/js/translate/groups.ts',
    from: 'this.ofLeader.size > 0',
    to: 'this.ofLeader.size < 0',
    tests: ['each-nested'],
  },
  {
    name: 'graph-addresses',
    file: 'native/operations/submit.cc',
    from: 'for (const size_t at : *changed)',
    to: 'for (const size_t at : std::span(*changed).first(0))',
    tests: ['graphs'],
  },
  {
    name: 'invalidation',
    file: 'native/residency/work.cc',
    from: 'extent.valid = maskOf(operand.device);',
    to: 'extent.valid |= maskOf(operand.device);',
    tests: ['coherence'],
  },
  {
    name: 'kernel-wait',
    file: 'native/residency/work.cc',
    from: 'for (const EventPtr& event : conflicts_) stream.wait(*event);',
    to: '(void)stream;',
    tests: ['coherence', 'contents'],
  },
  {
    name: 'upload-wait',
    file: 'native/residency/work.cc',
    from: '(use.writes || operand.mode != Mode::Read)',
    to: '(use.writes || (operand.mode != Mode::Read && operand.device != kHost))',
    tests: ['coherence', 'residency'],
  },
  {
    name: 'poisoning',
    file: 'native/residency/membership.cc',
    from: 'if (key & Record::kDirty) vector->setPoisoned(range, true);',
    to: '',
    tests: ['thread-death'],
  },
  {
    name: 'overtaking',
    file: 'src/run/attempts.ts',
    from: 'if (epochsOf(claims) !== epochs) request.timesOvertaken++;',
    to: 'void epochs;',
    profile: 'writers',
    tests: ['progress'],
  },
  {
    name: 'spill-turn',
    file: 'src/run/recovery.ts',
    from: /if \(!this\.#turn\.isFirst\) return NO_ROOM;(.*)request\.ensureTicket\(\)/s,
    to: '$1(0)',
    profile: 'large',
    tests: ['progress'],
  },
  {
    name: 'async-wait',
    file: 'src/run/attempts.ts',
    from: 'const [start, epochs] = [now(), epochsOf(claims)];',
    to: 'block(busy, 1); const [start, epochs] = [now(), epochsOf(claims)];',
    profile: 'large',
    tests: ['progress'],
  },
  {
    name: 'context',
    file: 'native/driver/thread_state.cc',
    from: 'state.driver->CtxSetCurrent(state.afterScope);',
    to: '(void)0;',
    tests: ['guest'],
  },
  {
    name: 'capture-mode',
    file: 'native/driver/thread_state.cc',
    from: '{&driver, cu::kCaptureRelaxed,',
    to: '{&driver, 0,',
    tests: ['guest'],
  },
  {
    name: 'loan-poison',
    file: 'native/operations/loan.cc',
    from: 'extent.poisoned = ending != Ending::Released && ending != Ending::Closed;',
    to: 'extent.poisoned = false;',
    profile: 'borrowers',
    tests: ['endings'],
  },
  {
    name: 'loan-unwritten',
    file: 'src/ipc/loan.ts',
    from: "if (grant.mode === 'overwrite') native.ipc.trackWrites(storage.id);",
    to: '',
    tests: ['ipc/overwrite'],
  },
  {
    name: 'loan-cut-off',
    file: 'native/operations/loan.cc',
    from: 'if (ending == Ending::CutOff) {',
    to: 'if (ending == Ending::Unused) {',
    profile: 'borrowers',
    tests: ['endings'],
  },
  {
    name: 'loan-lease',
    file: 'src/ipc/lending.ts',
    from: 'this.#request = request;',
    to: 'this.#request = request;\n    request.release();',
    profile: 'borrowers',
    tests: ['loans'],
  },
  {
    name: 'lent-swap',
    file: 'src/vector/growth.ts',
    from: 'mayBeMapped(incoming) || isPublished(keeper)',
    to: 'mayBeMapped(incoming) && isPublished(keeper)',
    profile: 'borrowers',
    tests: ['ipc/memory'],
  },
  {
    name: 'save-moment',
    file: 'src/io/saved-value.ts',
    from: 'copy.step(claim, claim.epoch, spec',
    to: 'copy.step(claim, 0, spec',
    tests: ['io/moment'],
  },
  {
    name: 'save-lease',
    file: 'src/io/moment.ts',
    from: 'for (const { record } of claims) markOpenEnded(record);',
    to: 'void [markOpenEnded, request.release()];',
    tests: ['io/moment'],
  },
  {
    name: 'old-bytes',
    file: 'native/operations/old_bytes.cc',
    from: 'if (!work.hasOldBytes) return',
    to: 'if (work.hasOldBytes) return',
    tests: ['overwrite'],
  },
  {
    name: 'overwrite-cap',
    file: 'src/vector/region.ts',
    from: 'this.claim(mode).capAtLength()',
    to: 'this.claim(mode)',
    tests: ['overwrite'],
  },
  {
    name: 'changed-inputs',
    file: 'src/ops/damaged-out.ts',
    from: 'if (hasChanged) throw changed;',
    to: 'void [hasChanged, changed];',
    tests: ['outs'],
  },
  {
    name: 'graph-order',
    file: 'src/graph/order.ts',
    from: '(own.writes || old.writes) &&',
    to: 'old.writes &&',
    tests: ['branches'],
  },
  {
    name: 'repeat-lease',
    file: 'src/ops/repeats.ts',
    from: 'needsLease: mode !== READ || !isWritten(at, (other) => places[other] === places[at]),',
    to: 'needsLease: mode !== READ,',
    tests: ['repeats'],
  },
  {
    name: 'memory-pressure',
    file: 'native/bindings/session.cc',
    from: 'napi_adjust_external_memory(env, change, &total);',
    to: 'napi_adjust_external_memory(env, 0, &total);',
    tests: ['leaks'],
  },
];

const STRESS = ['dist/cli/main.js', 'stress', '--seconds=10', '--threads=8', '--devices=emu:0,emu:1', '--kill=3'];
const testsOf = ({ tests }) => [
  'node_modules/vitest/vitest.mjs',
  'run',
  '--bail=1',
  ...tests.map((name) => `/${name}.test.ts`),
];

const names = process.argv.slice(2);
const unknown = names.find((name) => !MUTANTS.some((mutant) => mutant.name === name));
if (unknown) fail(`no mutant is named ${unknown}. There are: ${MUTANTS.map(({ name }) => name).join(', ')}.`);
const chosen = MUTANTS.filter(({ name }) => names.length === 0 || names.includes(name));

const survivors = withScratchCopy('mutants', (cwd) => {
  let lastRun;
  const node = (args) => {
    lastRun = spawnSync(process.execPath, args, { cwd, encoding: 'utf8', timeout: 600_000 });
    return lastRun;
  };
  const build = () => {
    const { status, stdout, stderr } = node(['scripts/setup.js']);
    if (status !== 0) throw new Error(`the scratch copy does not build:\n${stdout}${stderr}`);
  };
  const detector = (mutant) => {
    const stress = node([...STRESS, `--profile=${mutant.profile ?? 'mixed'}`, '--json']);
    if (stress.signal) return `the harness, which crashed with ${stress.signal}`;
    if (stress.status === 1) return `the harness: ${JSON.parse(stress.stdout).violations[0].kind}`;
    if (stress.status !== 0) throw new Error(`the harness did not run:\n${stress.stderr}`);
    return node(testsOf(mutant)).status === 0 ? undefined : `the tests (${mutant.tests.join(', ')})`;
  };

  // Or a harness that always failed would catch them all.
  build();
  const falseAlarm = detector({ tests: [...new Set(chosen.flatMap(({ tests }) => tests))] });
  if (falseAlarm) throw new Error(`the library fails with nothing removed: ${falseAlarm}\n${lastRun.stderr}`);

  return chosen.filter((mutant) => {
    const path = join(cwd, mutant.file);
    const original = readFileSync(path, 'utf8');
    const changed = original.replace(mutant.from, mutant.to);
    const isRepeated = typeof mutant.from === 'string' && original.split(mutant.from).length > 2;
    if (changed === original || isRepeated) {
      throw new Error(`${mutant.name}: its text is not in ${mutant.file} exactly once`);
    }
    writeFileSync(path, changed);
    build();
    const caughtBy = detector(mutant);
    writeFileSync(path, original);
    console.log(`${mutant.name.padEnd(20)}${caughtBy ? `caught by ${caughtBy}` : 'SURVIVED'}`);
    return !caughtBy;
  });
});

if (survivors.length > 0) fail(`${survivors.length} of ${chosen.length} mutants survived.`);
