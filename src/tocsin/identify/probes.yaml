# What is known of web probes everywhere. Each entry is a regular expression that is looked for in a request's path:
# lower case, without its query, and with %2e, %2f and %5c decoded. A path that the site serves overrides them.

# Secrets, shells and the holes of other people's software. No visitor has a reason to ask for these.
exploits:
  - '/[^/]*\.env(?:[._-][^/]*)?$'
  - '/\.(?:git/(?:config|head|index|logs/)|git-credentials|svn/|hg/|aws/|ssh/|docker/|kube/|vscode/)'
  - '/\.(?:htpasswd|htaccess|bash_history|npmrc|ftpconfig)|/(?:id_rsa|sftp-config\.json)$'
  - '/wp-config[^/]*$|/(?:config|configuration|settings|database)\.(?:php|inc)[._~]'
  - '/vendor/phpunit|eval-stdin|/_ignition/|/_profiler/|/telescope/requests|/debug/default/view'
  - '/(?:shell|cmd|c99|r57|wso|alfa|b374k|webshell|xleet|indoxploit)[0-9]*(?:\.(?:php|aspx?|jsp))?$|alfacgiapi'
  - '/boaform/|/hnap1|/gponform/|/goform/|/setup\.cgi|/cgi-bin/(?:luci|php|\.|.*\.sh$|viewlog|authlogin)'
  - '/actuator/(?:env|gateway|heapdump|jolokia)|/jmx-console|/invoker/|/wls-wsat/|/w00tw00t|/muieblackcat'
  - '/\+csco[et]\+/|/dana-na/|/remote/fgt_lang|/global-protect/|/ecp/.*exporttool|/mifs/|/tmui/|/sdk/weblanguage'
  - '/etc/(?:passwd|shadow)|/win\.ini|/proc/self/|/web-inf/|/containers/json$|/device\.rsp'

# The panels and files of common software. They count where the site does not have them.
panels:
  - 'myadmin|/_?pma[0-9._-]*(?:/|$)|adminer|/(?:my|web)?sql(?:ite)?[_-]?(?:admin|manager|dumper)?/|/(?:db|web)admin|/webdb/'
  - '/wp-(?:admin|includes|json|signup)|/wp-content/(?:plugins|themes|.*\.php)|wlwmanifest|^/(?:wp|wordpress)/?$'
  - '/administrator(?:/|$)|/admin(?:\.[a-z]+|/|/(?:index|config|login)[^/]*)?$|/components/com_|/bitrix/|/typo3/|/magmi'
  - 'fckeditor|/ckfinder|/kcfinder|/elfinder|/ueditor|/kindeditor|/uploadify|/filemanager|timthumb'
  - '/(?:host-)?manager/(?:html|text)|^/(?:solr|jenkins|console|geoserver|owa|ecp|webui|druid|nacos|axis2|hudson)(?:/|$)'
  - '/cgi-bin/|/cfide/|/php_?info|/info\.php|/(?:setup|install)\.php|/remote/login|/actuator/?$|/api/jsonws|/thinkphp'
  - '/\.git|/\.ds_store|/\.idea/|/web\.config|/docker-compose\.ya?ml|/credentials$|/_all_dbs|/v2/_catalog'
  - '^/(?:backup|dump|db|database|site|www|web)[^/]*\.(?:sql|zip|tar|gz|tgz|rar|7z)$'

# Programs, backups and status pages. Old links lead to these too, so they count for less.
scripts:
  - '\.(?:php[0-9]?|phtml|aspx?|ashx|jsp|cgi|cfm|action|do|sql|bak|old|orig|swp|ini|cfg|conf|ya?ml)(?:/|$)'
  - '/(?:server-status|server-info|actuator/|admin/|config\.json|dns-query|autodiscover/)'

# What a browser or a crawler fetches unasked, or for a page. That one is missing is the site's fault.
assets:
  - '\.(?:css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|otf|eot|mp[34]|webm|webmanifest)$'
  - '^/(?:robots|ads|app-ads|humans|security|llms)\.txt$|^/sitemap[^/]*$|^/(?:browserconfig\.xml|manifest\.json)$'
  - '^/\.well-known/(?:[^.]*|.*\.(?:txt|json))$'

# Login pages that may answer a wrong password with 200.
forms:
  - '/(?:wp-login|xmlrpc)\.php$|/administrator/(?:index\.php)?$|/j_(?:spring_)?security_check$'
  - '/(?:log[io]n|sign[_-]?in)(?:\.[a-z]+|/)?$'

# Logins that answer a wrong password with 401 or 403. They take precedence over the forms.
login_apis:
  - '/(?:api|rest|oauth2?|v[0-9]+)/(?:.*/)?(?:log[io]n|sign[_-]?in|token|auth|authenticate|sessions?)/?$'
  - '/(?:token|authenticate|sessions?)/?$'

# In the target or the referrer of a form, these show work behind the login: Joomla has one path for both.
logged_in:
  - '[?&]option=com_(?:[^l]|l[^o])'

# Looked for in the whole target, with its query, in either case.
payloads:
  - '(?:(?:\.|%2e|%252e){2}(?:/|\\|%2f|%5c|%252f)){2}|(?:/|%2f)etc(?:/|%2f)passwd'
  - 'union(?:\+|%20|/\*\*/)+(?:all(?:\+|%20)+)?select|information_schema|(?:pg_)?sleep(?:\(|%28)[0-9]'
  - '(?:\$|%24)(?:\{|%7b)(?:jndi|\$|%24)|(?:<|%3c)script|php(?::|%3a)(?://|%2f%2f)|allow_url_include'
  - 'invokefunction|call_user_func|pearcmd|xdebug_session_start|(?:;|%3b|\||%7c|`|%60)(?:\+|%20)*(?:wget|curl|chmod)(?:\+|%20|\$)'

# Looked for in the user agent. Anyone can claim to be one, so it excuses only stale links.
crawlers:
  - 'bot\b|crawl|spider|slurp|feed|link[ -]?check|archiver'
