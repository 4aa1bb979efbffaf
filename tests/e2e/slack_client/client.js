// Slack's own client. It confirms each click, and prints it.
const { SocketModeClient } = require('@slack/socket-mode');

const [slackApiUrl, appToken] = process.argv.slice(2);
const client = new SocketModeClient({ appToken, clientOptions: { slackApiUrl } });
client.on('interactive', async ({ body, ack }) => {
  console.log('click', body.user.id, body.actions[0].value);
  await ack();
});
client.start().catch((error) => {
  console.log('refused', error.data?.error);
  process.exit(1);
});
