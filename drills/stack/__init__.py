"""Break a small real stack under the default policy, and judge Lazarus from outside."""
