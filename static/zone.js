// Tells the server this browser's time zone, for a user who has not chosen one.
"use strict";

document.cookie = `sibyl_zone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}; path=/; max-age=31536000; samesite=lax`;
