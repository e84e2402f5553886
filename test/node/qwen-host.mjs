// A host on Qwen Code's own client library, which takes one session through the ordinary calls: node qwen-host.mjs URL TOKEN
// It stops at the first reply that the library refuses or that is wrong.
import assert from 'node:assert/strict';
import { DaemonClient } from '@qwen-code/sdk/daemon';

const [baseUrl, token] = process.argv.slice(2);
const client = new DaemonClient({ baseUrl, token });
const say = (text) => ({ prompt: [{ type: 'text', text }] });

assert.equal((await client.health()).status, 'ok');
const { v, features, workspaceCwd } = await client.capabilities();
assert.equal(v, 1);
assert.ok(features.includes('session_prompt'));

const { sessionId: id } = await client.createOrAttachSession({ workspaceCwd, sessionScope: 'thread' });
const context = await client.sessionContext(id);
assert.deepEqual([context.v, context.sessionId, context.workspaceCwd], [1, id, workspaceCwd]);
assert.deepEqual([context.state.models.currentModelId, context.state.modes.currentModeId], ['scripted', 'default']);
assert.ok((await client.heartbeat(id)).lastSeenAt > 0);
assert.ok((await client.sessionSupportedCommands(id)).availableCommands.some(({ name }) => name === 'compact'));

await client.setSessionModel(id, 'other');
assert.equal((await client.sessionContext(id)).state.models.currentModelId, 'other');

const sent = await client.promptNonBlocking(id, say('write the note'));
let said = '';
for await (const { type, data } of client.subscribeEvents(id, { lastEventId: sent.lastEventId })) {
  if (type === 'permission_request') {
    const answer = { outcome: { outcome: 'selected', optionId: 'proceed_once' } };
    assert.ok(await client.respondToSessionPermission(id, data.requestId, answer));
  }
  if (data.update?.sessionUpdate === 'agent_message_chunk') said += data.update.content.text;
  if (type === 'turn_complete' || type === 'turn_error') break;
}
assert.equal(said, 'Written.');
assert.equal((await client.prompt(id, say('thanks'))).stopReason, 'end_turn');
await client.cancel(id);

const stats = await client.sessionStats(id);
assert.deepEqual([stats.promptCount, stats.models.other.api.totalRequests, stats.models.other.tokens.total], [2, 3, 330]);
assert.deepEqual(stats.tools.byName.write_file.decisions, { accept: 1, reject: 0, modify: 0, auto_accept: 0 });
assert.deepEqual(stats.files, { totalLinesAdded: 2, totalLinesRemoved: 0 });

assert.deepEqual(await client.updateSessionMetadata(id, { displayName: 'The note' }), { displayName: 'The note' });
assert.deepEqual((await client.listWorkspaceSessions(workspaceCwd)).map(({ displayName }) => displayName), ['The note']);
assert.deepEqual((await client.sessionTasks(id)).tasks, []);

await client.closeSession(id);
await assert.rejects(client.heartbeat(id), { status: 404 });
const resumed = await client.resumeSession(id, { workspaceCwd, approvalMode: 'plan' });
assert.deepEqual([resumed.sessionId, resumed.state.modes.currentModeId], [id, 'plan']);
assert.equal((await client.setSessionApprovalMode(id, 'default')).previous, 'plan');
assert.equal((await client.sessionStatus(id)).hasActivePrompt, false);
assert.ok((await client.loadSession(id, { workspaceCwd })).compactedReplay.length > 0);
console.log('all calls answered');
