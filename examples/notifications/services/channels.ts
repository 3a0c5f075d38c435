export const CHANNELS = ['email.message.queued', 'push.message.queued', 'sms.message.queued'] as const;
