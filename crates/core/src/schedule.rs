//! Schedule phrases, such as "weekdays 9am".
