// Bindings for graphs. Each is named by a number that its thread chooses.
#include "bindings/packets.h"

namespace uvec {
namespace {

Graph& graphOf(Session& session, size_t number) {
  const auto found = session.graphs.find(number);
  if (found == session.graphs.end()) fail("ARGUMENT", "there is no such graph.");
  return *found->second;
}

// It replaces any graph of that number with an empty one.
void createGraph(Session& session, size_t number, DeviceNumber device) {
  session.graphs[number] = std::make_unique<Graph>(device);
}

void removeGraph(Session& session, size_t number) { session.graphs.erase(number); }

void addLaunch(Session& session, size_t number, Numbers numbers) {
  const KernelPacket packet(numbers);
  graphOf(session, number).add(*packet.kernel, packet.shape, packet.arguments, packet.operands);
}

Status addBuiltin(Session& session, size_t number, Numbers numbers) {
  const BuiltinPacket packet(numbers);
  return graphOf(session, number).add(session, packet.launches, packet.operands) ? Status::Done : Status::Busy;
}

// The result is the number of replays that it has queued. `lengths` has pairs of a vector's id and the length that it
// gets with them. That is one call, so that a thread cannot die between the two.
Status replay(Session& session, size_t number, Numbers operands, Numbers lengths, size_t times, bool background,
              Numbers results) {
  Graph& graph = graphOf(session, number);
  const Status status =
      graph.replay(session, toOperands(operands, operands.size() / kOperandNumbers, graph.device()), times, background);
  for (size_t at = 0; status == Status::Done && at + 1 < lengths.size(); at += 2) {
    const VectorPtr vector = toVector(lengths[at]);
    const VectorLock lock = vector->lock();
    vector->setLength(toSize(lengths[at + 1]));
  }
  setResults(results, {times});
  return status;
}

}  // namespace

void exportGraphs(Exports& exports) {
  exports.add<createGraph>("graphs", "create");
  exports.add<removeGraph>("graphs", "remove");
  exports.add<addLaunch>("graphs", "addLaunch");
  exports.add<addBuiltin>("graphs", "addBuiltin");
  exports.add<replay>("graphs", "replay");
}

}  // namespace uvec
